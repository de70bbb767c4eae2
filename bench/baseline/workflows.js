// The same work as a competent Temporal user would write it by hand: one activity a command, and a sliding window.
import { executeChild, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';

const { sh, read } = proxyActivities({ startToCloseTimeout: '1 minute' });

async function slide(count, width, task) {
  const results = [];
  let next = 0;
  const lane = async () => {
    while (next < count) {
      const index = next++;
      results[index] = await task(index);
    }
  };
  await Promise.all(Array.from({ length: width }, lane));
  return results;
}

export async function one(index) {
  return Number(await sh(`echo ${index}`));
}

export async function sequence(count) {
  return (await slide(count, 1, one)).at(-1);
}

export const window = (count) => slide(count, 8, one);
export const childPerItem = (count) => slide(count, 8, (index) => executeChild(one, { args: [index] }));
export const readWindow = (count) => slide(count, 8, async () => (await read('note')).content);

/** The least that a workflow with any work can do. */
export const bare = () => proxyLocalActivities({ startToCloseTimeout: '1 minute' }).nothing();
