// Locks, events, cancels and runs that wait.
import { deepStrictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fanOut, pipeline, range, SANDBOX_OFF } from './lab.js';
import { alternate, bound, compare, inLanes, median } from './measure.js';

const NOW = 'date +%s%3N';
const IDLE_MS = 15_000;
/** The unit of the times in /proc. */
const TICK_MS = 10;

async function untilWaiting({ qanat }, count) {
  while ((await qanat.runs({ status: 'running', limit: count + 1 })).filter(({ waits }) => waits).length < count)
    await sleep(1000);
}

export async function lockHandOver(lab) {
  const project = await lab.project(undefined, { 'qanat.yaml': SANDBOX_OFF });
  const start = (step) => project.qanat.start({ definition: `${pipeline([step])}concurrency: {key: one}\n` });
  const first = await start('sleep: {for: 1h}');
  await untilWaiting(project, 1);
  const runs = await inLanes(200, 8, () => start(`shell: {command: ${NOW} >> times}`));
  await untilWaiting(project, 201);
  await first.cancel();
  for (const run of runs.toReversed()) deepStrictEqual((await run.result()).status, 'ok');
  const times = readFileSync(join(project.root, 'times'), 'utf8').trim().split('\n');
  const gaps = times.slice(1).map((time, index) => time - times[index]);
  bound("from one run's command to the next run's, with 200 waiting for one lock", median(gaps), 100, 'ms');
}

export async function eventLatency(lab) {
  const { qanat } = await lab.project(undefined, { 'qanat.yaml': SANDBOX_OFF });
  const definition = pipeline(['wait: {event: Go, key: !expr ctx.key}', `shell: {command: ${NOW}}`]);
  const times = [];
  for (const key of range(21)) {
    const run = await qanat.start({ definition, input: { key } });
    while (!(await run.summary()).waits) await sleep(50);
    await sleep(100);
    const sent = Date.now();
    await qanat.emit('Go', {}, { key: String(key) });
    times.push((await run.result()).data.output - sent);
  }
  bound('from emitting an event to the next command of its run', median(times), 200, 'ms');
}

export async function cancelDelay(lab) {
  const { qanat, root } = await lab.project(undefined, {});
  const step = `{shell: {command: ${NOW} >> times}}`;
  const loops = {
    fold: pipeline([`fold: {over: items, init: "0", output: last, do: ${step}}`]),
    'fan-out': fanOut(step),
  };
  for (const [name, definition] of Object.entries(loops)) {
    const delays = [];
    for (const round of range(11)) {
      const run = await qanat.start({ definition, input: { items: range(5000) } });
      // The cancels fall into all parts of a workflow task.
      await sleep(1000 + 40 * round);
      const sent = Date.now();
      await run.cancel();
      deepStrictEqual((await run.result()).status, 'cancelled');
      delays.push(readFileSync(join(root, 'times'), 'utf8').trim().split('\n').at(-1) - sent);
    }
    bound(`from cancelling a ${name} to its last command, the longest of 11`, Math.max(...delays), 500, 'ms');
  }
}

export async function idleRuns(lab) {
  const project = await lab.project(await lab.tunedServer(), { 'qanat.yaml': SANDBOX_OFF });
  const steps = ['sleep: {for: 1d}', 'wait: {event: Go, key: !expr run.id}'];
  await inLanes(2000, 8, (index) => project.qanat.start({ definition: pipeline([steps[index % 2]]) }));
  await untilWaiting(project, 2000);
  await sleep(IDLE_MS);
  const busyMs = () => {
    const fields = readFileSync(`/proc/${project.workers[0].pid}/stat`, 'utf8').split(') ')[1].split(' ');
    return (Number(fields[11]) + Number(fields[12])) * TICK_MS;
  };
  const before = busyMs();
  await sleep(IDLE_MS);
  bound(
    "the worker's share of a core, with 2,000 runs that sleep or wait",
    (100 * (busyMs() - before)) / IDLE_MS,
    2,
    '%',
  );
  bound('its memory', project.memoryMb('VmRSS'), 400, 'MB');
}

export async function repeatRounds(lab) {
  const project = await lab.project(undefined, { 'qanat.yaml': SANDBOX_OFF });
  const bodies = {
    transform: '{transform: {value: acc + 1}}',
    command: `{shell: {command: !expr "'echo ' + str(acc + 1)"}}`,
  };
  for (const [name, rounds, pairs] of [
    ['transform', 10_000, 21],
    ['command', 1000, 3],
  ]) {
    const loop = (step) => [() => project.output(pipeline([step])), rounds];
    const keys = `init: 0, do: ${bodies[name]}, until: acc == ${rounds}, output: n`;
    const sides = {
      repeat: loop(`repeat: {max: ${rounds}, ${keys}}`),
      fold: loop(`fold: {over: range(${rounds}), ${keys}}`),
    };
    const { repeat, fold } = await alternate(sides, pairs, name === 'transform');
    compare(`a repeat of ${rounds} ${name}s, against a fold`, repeat, fold, '<= 1.2');
  }
}
