// `npm run bench:peers [-- WORK...]`: Qanat with its default settings, beside DBOS, Restate and LangGraph.js.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findBubblewrap, findTemporal } from '../../dist/system/programs/find.js';
import { echoes, fanOut, Lab, pipeline, range } from '../lab.js';
import { alternate, inLanes, median, ratioOf, report, show } from '../measure.js';
import { startPeers } from './peers.js';

// The peers' servers look for updates, so everything runs in a network of its own that has only loopback.
if (!process.env.QANAT_BENCH_OFFLINE) {
  const env = { ...process.env, QANAT_BENCH_OFFLINE: '1', QANAT_TEMPORAL_BIN: await findTemporal(process.env) };
  const args = ['--dev-bind', '/', '/', '--unshare-net', ...process.argv];
  process.exit(spawnSync(await findBubblewrap(process.env), args, { env, stdio: 'inherit' }).status ?? 1);
}

const commandOf = (seconds, n) => `${seconds ? `sleep ${seconds}; ` : ''}echo ${n}`;

/** `ownMs` is the time that the commands themselves must take, which is not counted. */
function job(title, count, width, seconds = 0) {
  const items = range(count);
  const commands = items.map((n) => commandOf(seconds, n));
  const definition =
    width === 1
      ? pipeline(commands.map((command) => `shell: {command: ${command}}`))
      : fanOut(`{shell: {command: !expr "'${commandOf(seconds, '')}' + str(item)"}}`, width);
  return {
    title,
    ownMs: Math.ceil(count / width) * seconds * 1000,
    ours: (qanat) => [() => qanat.output(definition, { items }), width === 1 ? count - 1 : items],
    theirs: (peer) => [() => peer.run(commands, width), items],
  };
}

const THREE = range(3);
const WORK = {
  sequence: job('200 commands in sequence', 200, 1),
  fanOut1k: job('1,000 commands, eight at a time', 1000, 8),
  fanOut10k: job('10,000 commands, eight at a time', 10_000, 8),
  slowFanOut: job('640 commands of 0.25 s, 64 at a time: the overhead', 640, 64, 0.25),
  slowSequence: job('30 commands of 0.12 s in sequence: the overhead', 30, 1, 0.12),
  manyRuns: {
    title: '200 three-step runs, 20 at a time',
    ownMs: 0,
    ours: (qanat) => [() => inLanes(200, 20, () => qanat.output({ pipeline: 'three' })), Array(200).fill(2)],
    theirs: (peer) => [
      () =>
        inLanes(200, 20, () =>
          peer.run(
            THREE.map((n) => commandOf(0, n)),
            1,
          ),
        ),
      Array(200).fill(THREE),
    ],
  },
};

async function compareOn({ title, ownMs, ours, theirs }, qanat, peers) {
  const sides = Object.fromEntries(Object.entries(peers).map(([name, peer]) => [name, theirs(peer)]));
  // The shorter work has warmed every side up for the longest.
  const times = await alternate({ Qanat: ours(qanat), ...sides }, undefined, !title.startsWith('10,000'));
  const [own, ...others] = Object.values(times).map((rounds) => rounds.map((ms) => ms - ownMs));
  const [fastest] = others.toSorted((a, b) => median(a) - median(b));
  report(title, ...[own, ...others].map((rounds) => show(median(rounds))), `${ratioOf(fastest, own).toFixed(2)}x`);
}

/** Kills each side in the middle of a command, and counts how often the command began. */
async function countRepeats(qanat, peers) {
  const command = 'echo began >> effects; sleep 1; echo 1';
  const sides = { Qanat: qanat, ...peers };
  const counts = [];
  for (const side of Object.values(sides)) {
    const file = join(side.root, 'effects');
    await side.runThroughKill(command, async () => {
      while (!existsSync(file)) await sleep(10);
    });
    counts.push(readFileSync(file, 'utf8').split('\n').filter(Boolean).length - 1);
  }
  report('Repeats of a command, after `kill -9` in the middle of it', ...counts, '');
}

const wanted = process.argv.slice(2);
const isWanted = (name) => wanted.length === 0 || wanted.includes(name);
const lab = new Lab();
try {
  const peers = await startPeers(lab);
  const qanat = await lab.project(undefined, { 'pipelines/three.yaml': echoes(3, 'three') });
  qanat.runThroughKill = async (command, begun) => {
    const run = await qanat.qanat.start({ definition: pipeline([`shell: {command: "${command}"}`]) });
    await begun();
    await qanat.killWorker();
    await qanat.cli('up');
    if ((await run.result()).data.output !== 1) throw new Error('The run did not survive the kill.');
  };
  report('work', 'Qanat', ...Object.keys(peers), 'Qanat against the fastest');
  for (const [name, work] of Object.entries(WORK)) if (isWanted(name)) await compareOn(work, qanat, peers);
  if (isWanted('kill')) await countRepeats(qanat, peers);
} finally {
  await lab.close();
}
