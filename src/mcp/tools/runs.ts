/** The tools that show and stop runs, and read the inbox. None of them answers a question: that is for a person. */
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { onlyStep } from '../../client/inspect/find-steps.ts';
import { jsonBytes } from '../../system/hash.ts';
import { fit, REPLY_BYTES } from '../reply.ts';
import { fixedTool } from '../tool.ts';

/** A short wait, so that the answer can often say that the run has stopped. */
const WAIT_MS = 2_000;

const STEPS_BYTES = REPLY_BYTES / 8;

const run_id = z.string().describe('As a launch returned it.');

export const STATUS = fixedTool({
  name: 'pipeline_status',
  description:
    'Show a run: its steps outside loops, its questions while it is waiting, and then its result. With step, show ' +
    "that step's input, output, stdout and stderr.",
  annotations: { readOnlyHint: true },
  args: { run_id, step: z.string().optional().describe("A step's path, output, node name or label.") },
  async call({ run_id, step }, { caller }) {
    const run = await caller.run(run_id);
    if (step !== undefined) {
      const found = await run.steps({ step });
      const data = step.includes('[*]') ? firstSteps(found) : onlyStep(step, found);
      return { status: 'ok', data: { run_id, ...data } };
    }
    const { status, data } = await run.status();
    const outline = ('progress' in data && data.progress?.steps) || (await run.steps({ outline: true }));
    return {
      status,
      data: { ...data, ...firstSteps(outline.map(({ input: _in, output: _out, clipped: _, ...rest }) => rest)) },
    };
  },
});

/** As many steps as fit in their part of a reply. `more_steps` counts the rest. */
function firstSteps(all: object[]): { steps: object[]; more_steps?: number } {
  let room = STEPS_BYTES;
  const steps = all.filter((step) => {
    room -= jsonBytes(step);
    return room >= 0;
  });
  return { steps, ...(steps.length < all.length && { more_steps: all.length - steps.length }) };
}

export const CANCEL = fixedTool({
  name: 'pipeline_cancel',
  description: 'Stop a run once its running steps have finished. A run that has ended stays as it is.',
  annotations: { idempotentHint: true },
  args: { run_id, now: z.boolean().optional().describe('Also end the commands and calls that are running.') },
  async call({ run_id, now }, { caller }) {
    const run = await caller.run(run_id);
    await run.cancel({ now });
    const result = await Promise.race([run.result(), sleep(WAIT_MS, undefined, { ref: false })]);
    return result ?? { status: 'running', data: { run_id, cancelling: true } };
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

    const items: object[] = [];
    let room = REPLY_BYTES * 0.9;
    let more = 0;
    for (const result of await qanat.inbox()) {
      if (!(await caller.owns(result.data.run_id))) continue;
      const item = fit(result, REPLY_BYTES / 2);
      room -= jsonBytes(item);
      if (room >= 0) items.push(item);
      else more++;
    }
    return { status: 'ok', data: { items, ...(more > 0 && { more }), ...(ack.length > 0 && { acknowledged }) } };
  },
});
