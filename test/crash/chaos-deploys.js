// Runs that share a lock while chaos.js kills processes. Each ends in another way, and logs its effects to `deploys`.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { connect } from '../../dist/index.js';

const log = (what, more = '') => `{shell: {command: !expr "'echo ' + name + ' ' + ${what} + ' >> deploys'"${more}}}`;
const undoable = (what) => log(what, `, undo: ${log(`'undo-' + ${what}`)}`);

export const DEPLOY_FILES = {
  deploys: '',
  'pipelines/deploy.yaml': `pipeline: deploy
concurrency: {key: deploy}
steps:
  - ${undoable("'a'")}
  - for_each:
      items: [b, c]
      max_parallel: 1
      on_error: abort
      do: {call: {pipeline: part, pass: {name: name, part: item}}}
      collect: {sleep: {for: 100ms}}
  - repeat: {init: 0, do: {transform: {value: acc + 1}}, until: acc == 3, every: 20ms, max: 3}
  - wait: {event: Verdict, key: !expr name, timeout: never}
  - shell: {command: !expr "'test ! -e broken-' + name"}
finally: [${log("'finally'", ', undoes: false')}]
`,
  'pipelines/part.yaml': `pipeline: part\nconcurrency: {key: part}\nsteps: [${undoable('part')}]\n`,
};

const DONE = ['a', 'b', 'c'];
const UNDONE = [...DONE, 'undo-c', 'undo-b', 'undo-a', 'finally'];
/** For each way to end: the status and the effects of each run of the chain. */
const EXPECTED = {
  retried: [
    ['error', UNDONE],
    ['ok', [...DONE, 'finally']],
  ],
  cancelled: [['cancelled', UNDONE]],
  terminated: [['error', DONE]],
};

/** Starts one run for each way to end, all at once. Gives how many went wrong. A lock that stays held makes it hang. */
export async function runDeploys(root, batch) {
  const qanat = await insist(() => connect({ root }));
  const lines = () => readFileSync(join(root, 'deploys'), 'utf8').split('\n');
  const drive = async (ending) => {
    const name = `${batch}-${ending}`;
    const broken = join(root, `broken-${name}`);
    writeFileSync(broken, '');
    const run = await insist(() => qanat.start({ pipeline: 'deploy', input: { name } }, { id: name }));
    const statuses = [];
    // It is sent before the step begins.
    if (ending === 'retried') await insist(() => qanat.emit('Verdict', {}, { key: name, waitMs: 0 }));
    else while (!(await insist(() => run.summary())).waits?.some(({ event }) => event)) await sleep(200);
    if (ending === 'cancelled') await insist(() => run.cancel());
    if (ending === 'terminated')
      await insist(
        async () =>
          (await run.summary()).ended_at ??
          qanat.link.call(({ client }) => client.workflow.getHandle(name).terminate()),
      );
    statuses.push((await insist(() => run.result())).status);
    if (ending === 'retried') {
      rmSync(broken);
      const retry = await insist(() => qanat.retry(name, { id: `${name}+` }));
      statuses.push((await insist(() => retry.result())).status);
    }

    // The lines of one run have no line of another between them.
    const all = lines();
    const starts = all.flatMap((line, at) => (line === `${name} a` ? [at] : []));
    const wanted = EXPECTED[ending].map(([status, effects]) => [status, effects.map((effect) => `${name} ${effect}`)]);
    const found = wanted.map(([, { length }], index) => [
      statuses[index],
      all.slice(starts[index], starts[index] + length),
    ]);
    const count = all.filter((line) => line.startsWith(`${name} `)).length;
    const isRight = isDeepStrictEqual(found, wanted) && count === wanted.flatMap(([, effects]) => effects).length;
    if (!isRight) console.error(`${name}: ${JSON.stringify(found)}, of ${count} lines`);
    return isRight;
  };
  const results = await Promise.all(Object.keys(EXPECTED).map(drive)).finally(() => qanat.close());
  return results.filter((isRight) => !isRight).length;
}

/** A request may fall into a crash. */
async function insist(request) {
  for (let left = 60; ; left--) {
    try {
      return await request();
    } catch (error) {
      if (left === 0) throw error;
      await sleep(500);
    }
  }
}
