/** The tools that look after runs. None of them answers a question: that is for a person. */
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { jsonBytes } from '../../system/hash.ts';
import { fit, REPLY_BYTES } from '../reply.ts';
import { fixedTool } from '../tool.ts';

/** How long to wait, so as to say that the run has stopped and not only that it will. */
const PATIENCE_MS = 2_000;

const run_id = z.string().describe('As a launch returned it.');

export const STATUS = fixedTool({
  name: 'pipeline_status',
  description: 'Show a run: its steps while it is running, its questions while it is waiting, and then its result.',
  annotations: { readOnlyHint: true },
  args: { run_id },
  call: async ({ run_id }, { caller }) => (await caller.run(run_id)).status(),
});

export const CANCEL = fixedTool({
  name: 'pipeline_cancel',
  description: 'Stop a run once its running steps have finished. A run that has ended stays as it is.',
  annotations: { idempotentHint: true },
  args: { run_id, now: z.boolean().optional().describe('Also end the commands and calls that are running.') },
  async call({ run_id, now }, { caller }) {
    const run = await caller.run(run_id);
    await run.cancel({ now });
    const settled = await Promise.race([run.result(), sleep(PATIENCE_MS, undefined, { ref: false })]);
    return settled ?? { status: 'running', data: { run_id, cancelling: true } };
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
    for (const settled of await qanat.inbox()) {
      if (!(await caller.owns(settled.data.run_id))) continue;
      const item = fit(settled, REPLY_BYTES / 2);
      room -= jsonBytes(item);
      if (room >= 0) items.push(item);
      else more++;
    }
    return { status: 'ok', data: { items, ...(more > 0 && { more }), ...(ack.length > 0 && { acknowledged }) } };
  },
});
