/** The tools that show and stop runs, and read the inbox. None of them answers a question: that is for a person. */
import * as z from 'zod';
import { onlyStep } from '../../client/inspect/find-steps.ts';
import type { Run } from '../../client/run.ts';
import { QanatError } from '../../common/errors.ts';
import { jsonBytes } from '../../system/hash.ts';
import { closedReply } from '../launch.ts';
import { fit, pageOf, REPLY_BYTES, withoutStores } from '../reply.ts';
import { type Call, fixedTool, type ToolReply, within } from '../tool.ts';
import { unlessAborted, waitForRun, waitingReply } from '../wait-for-run.ts';

/** A short wait, so that the answer can often say that the run has stopped. */
const CANCEL_WAIT_MS = 2_000;

export const run_id = z.string().describe('As a launch returned it.');

const viewKeys = {
  wait: z
    .union([z.boolean(), z.number().min(0)])
    .optional()
    .describe('First wait until the run ends or asks: true for as long as one call may, or at most so many seconds.'),
  step: z.string().optional().describe("A step's path, output, node name or label."),
  stores: z.boolean().optional().describe('Also give named_stores: the inputs, and what steps saved with `output`.'),
  field: z
    .string()
    .optional()
    .describe('Give only this field, such as output or named_stores.NAME, as text in pages. For one that was omitted.'),
  offset: z.int().min(0).optional().describe('With field: the next_offset of the page before.'),
};
type View = z.infer<z.ZodObject<typeof viewKeys>>;

export const STATUS = fixedTool({
  name: 'pipeline_status',
  description:
    'Show a run: its steps outside loops, its questions while it is waiting, and then its result. With wait, wait ' +
    "for it first; call again while it is running. With step, show that step's input, output, stdout and stderr.",
  annotations: { readOnlyHint: true },
  args: { run_id, ...viewKeys },
  async call({ run_id, ...view }, call) {
    if (view.offset !== undefined && view.field === undefined)
      throw new QanatError('invalid', '`offset` is a place in one field. Name that in `field`.');
    return status(await call.caller.run(run_id), view, call);
  },
});

/** Unlike a launch, it only watches: cancelling the call leaves the run alone. */
async function status(run: Run, view: View, call: Call): Promise<ToolReply> {
  const { wait, step, field, offset = 0 } = view;
  const state = wait ? await waitForRun(run, wait === true ? call : within(call, wait * 1000)) : undefined;
  const waiting = state?.status === 'waiting' ? waitingReply(run, state, (next) => status(run, view, next)) : undefined;
  const reply = step === undefined ? await runView(run, view) : await stepView(run, step, view);
  const data = field === undefined ? reply.data : pageOf(reply.data, field, offset);
  return { ...reply, data: { ...waiting?.data, run_id: run.id, ...data }, asks: waiting?.asks };
}

async function runView(run: Run, { stores, field }: View): Promise<ToolReply> {
  const now = await run.status();
  const outline = ('progress' in now.data && now.data.progress?.steps) || (await run.steps({ outline: true }));
  const steps = outline.map(({ input: _in, output: _out, clipped: _, ...rest }) => rest);
  if (field !== undefined) return { ...now, data: { ...now.data, steps } };
  const { status, data } = now.status === 'error' ? closedReply(now) : stores ? now : withoutStores(now);
  return { status, data: { ...data, ...firstSteps(steps, REPLY_BYTES / 4) } };
}

async function stepView(run: Run, step: string, { field }: View): Promise<ToolReply> {
  const steps = await run.steps({ step });
  if (!step.includes('[*]')) return { status: 'ok', data: onlyStep(step, steps) };
  return { status: 'ok', data: field === undefined ? firstSteps(steps, REPLY_BYTES * 0.9) : { steps } };
}

/** As many steps as fit. `more_steps` counts the rest. */
function firstSteps(all: object[], maxBytes: number): { steps: object[]; more_steps?: number } {
  const steps = firstWithin(all, maxBytes, fit);
  return { steps, ...(steps.length < all.length && { more_steps: all.length - steps.length }) };
}

/** No one entry may take the room of all. */
function firstWithin<T>(all: T[], maxBytes: number, shrink: (entry: T, maxBytes: number) => object): object[] {
  const first: object[] = [];
  let room = maxBytes;
  for (const whole of all) {
    const entry = shrink(whole, maxBytes / 2);
    room -= jsonBytes(entry) + 1;
    if (room < 0) break;
    first.push(entry);
  }
  return first;
}

export const CANCEL = fixedTool({
  name: 'pipeline_cancel',
  description: 'Stop a run once its running steps have finished. A run that has ended stays as it is.',
  annotations: { idempotentHint: true },
  args: { run_id, now: z.boolean().optional().describe('Also end the commands and calls that are running.') },
  async call({ run_id, now }, call) {
    const run = await call.caller.run(run_id);
    await run.cancel({ now });
    const result = await unlessAborted(run.result(), within(call, CANCEL_WAIT_MS).signal);
    return result ? closedReply(result) : { status: 'running', data: { run_id, cancelling: true } };
  },
});

export const INBOX = fixedTool({
  name: 'pipeline_inbox',
  description:
    'List the results of async runs, and of attached runs that did not reach their caller, oldest first. Each stays ' +
    'until it is acknowledged with ack. "more" counts those that did not fit: acknowledge some to see them.',
  annotations: { destructiveHint: false },
  args: { ack: z.array(z.string()).optional().describe('The ids of runs whose results to take out first.') },
  async call({ ack = [] }, { caller }) {
    const qanat = await caller.qanat();
    const acknowledged = [...new Set(ack)];
    for (const id of acknowledged) await caller.checkOwns(id);
    for (const id of acknowledged) await qanat.acknowledge(id);

    const results: ToolReply[] = [];
    for (const result of await qanat.inbox())
      if (await caller.owns(result.data.run_id)) results.push(closedReply(result));
    const items = firstWithin(results, REPLY_BYTES * 0.9, ({ status, data }, max) => ({
      status,
      data: fit(data, max),
    }));
    const more = results.length - items.length;
    return { status: 'ok', data: { items, ...(more > 0 && { more }), ...(ack.length > 0 && { acknowledged }) } };
  },
});
