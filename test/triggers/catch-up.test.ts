/** A schedule drops slots only after a thousand are waiting, so here its description is given. */
import { expect, test } from '@jest/globals';
import { msToTs } from '@temporalio/common';
import { nextToCatchUp } from '../../src/triggers/slots.ts';
import { isoSeconds } from '../../src/triggers/times.ts';

const minute = (count: number) => Date.UTC(2026, 0, 1, 0, count);

/** The minutes that the workflow for minute 20 fires, when the one before it was for minute 16. */
async function fired({ dropped = 3, startedAt = 25, createdAt = 0 }) {
  const first = isoSeconds(minute(20));
  const action = (due: number) => ({
    scheduleTime: msToTs(minute(due)),
    actualTime: msToTs(minute(startedAt)),
    startWorkflowResult: { workflowId: `nightly-${isoSeconds(minute(due))}` },
  });
  const info = {
    bufferDropped: dropped,
    createTime: msToTs(minute(createdAt)),
    recentActions: [action(16), action(20)],
  };
  const client: any = { options: {}, workflowService: { describeSchedule: async () => ({ info }) } };
  const times: string[] = [];
  while (times.at(-1) !== first)
    times.push(await nextToCatchUp(client, `nightly-${first}`, { everyMs: 60_000 }, first, times.at(-1)));
  return times.map((time) => new Date(time).getUTCMinutes());
}

test('the slots that Temporal dropped are fired before the next one', async () => {
  expect(await fired({})).toEqual([17, 18, 19, 20]);
});

test.each([
  ['none was dropped', { dropped: 0 }],
  ['the slot before was on time, so the gap is a pause', { startedAt: 16 }],
  ['the gap is larger than all that were dropped', { dropped: 2 }],
  ['the slot before was a backfill', { createdAt: 18 }],
])('nothing is added if %s', async (_, facts) => {
  expect(await fired(facts)).toEqual([20]);
});
