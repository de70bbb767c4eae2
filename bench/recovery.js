// How soon a run goes on after `kill -9` of its only worker, which is started again at once.
import { deepStrictEqual } from 'node:assert';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CLI, pipeline, range, SANDBOX_OFF } from './lab.js';
import { bound, median, show } from './measure.js';

const KILLS = 15;
const NOTE = `{shell: {command: !expr "'echo ' + str(item) + ' >> effects; sleep 0.0' + str(item)"}}`;

async function killAgainAndAgain(lab, address, title, limitSeconds) {
  const project = await lab.project(address, { 'qanat.yaml': SANDBOX_OFF, effects: '' });
  const effects = () => readFileSync(join(project.root, 'effects'), 'utf8').split('\n').filter(Boolean);
  const definition = pipeline([
    `for_each: {over: items, on_error: abort, do: ${NOTE}, collect: {transform: {value: "0"}}}`,
  ]);
  const run = await project.qanat.start({ definition, input: { items: range(20_000) } });
  const pauses = [];
  for (let [worker] = project.workers; pauses.length < KILLS; ) {
    await sleep(300 + 70 * pauses.length);
    worker.kill('SIGKILL');
    await once(worker, 'exit');
    worker = lab.spawn([CLI, 'worker'], project.options);
    const began = performance.now();
    // Commands that were in flight end by themselves, which says nothing of the run.
    await sleep(200);
    for (const before = effects().length; effects().length === before; ) await sleep(20);
    pauses.push(performance.now() - began);
  }
  await run.cancel();
  deepStrictEqual([(await run.result()).status, new Set(effects()).size], ['cancelled', effects().length]);
  bound(
    `${title}, median of ${KILLS} kills in one run (longest: ${show(Math.max(...pauses))})`,
    median(pauses) / 1000,
    limitSeconds,
    's',
  );
}

export async function recovery(lab) {
  await killAgainAndAgain(lab, await lab.tunedServer(), "a run's pause on the tuned server", 5);
  await killAgainAndAgain(lab, await lab.plainServer(), 'the same on an untuned server', 10);
}
