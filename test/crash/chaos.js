/**
 * Kills real processes at seeded moments while pipelines run on an embedded server, and counts effects in a file.
 * `node test/crash/chaos.js [KILLS] [SEED]` prints a report; the tests call `chaos` for a short one.
 */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual, promisify } from 'node:util';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const VICTIMS = [['worker'], ['worker'], ['worker'], ['server'], ['cli'], ['worker', 'server', 'cli']];
const GROUPS = 12;
const ROUNDS = 3;

const effect = (name, pause = 0) =>
  `{shell: {command: !expr "'echo ' + ${name} + ' >> effects; sleep ${pause}; echo ' + ${name}", parse: text}}`;
const FILES = {
  'main.yaml': `pipeline: main
steps:
  - fold:
      over: ctx.rounds
      init: "[]"
      output: all
      do:
        steps:
          - for_each:
              over: map(ctx.groups, group -> item + '-' + group)
              max_parallel: 4
              on_error: abort
              do: {call: {pipeline: group, pass: {name: item}}}
              collect: ${effect("item + '-collect'")}
              output: last
          - transform: {value: "acc + [last]"}
`,
  'group.yaml': `pipeline: group
steps:
  - parallel:
      branches:
        quick:
          fold:
            items: [a, b, c, d, e, f, g, h]
            init: "''"
            do: ${effect("name + '-' + item")}
            output: last
        slow: ${effect("name + '-slow'", 0.25)}
      collect: {match: {on: "quick == name + '-h' and slow == name + '-slow'", cases: {true: {pipeline: leaf, pass: [name]}}}}
`,
  'leaf.yaml': `pipeline: leaf\nsteps:\n  - ${effect("name + '-leaf'")}\n`,
};

function plan(run) {
  const rounds = Array.from({ length: ROUNDS }, (_, round) => `${run}r${round}`);
  const groups = Array.from({ length: GROUPS }, (_, group) => `g${group}`);
  const ofGroup = (name) => [...'abcdefgh', 'slow', 'leaf'].map((end) => `${name}-${end}`);
  const effects = rounds.flatMap((round) => [
    `${round}-collect`,
    ...groups.flatMap((group) => ofGroup(`${round}-${group}`)),
  ]);
  return { input: { rounds, groups }, effects, output: rounds.map((round) => `${round}-collect`) };
}

function random(seed) {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** The processes of this project's embedded pair, by what they are. */
function pidsOf(root, kind) {
  const pattern = kind === 'server' ? /\0start-dev\0/ : /^[^\0]*node\0.*qanat.*worker/;
  return readdirSync('/proc').filter((pid) => {
    try {
      return (
        readlinkSync(`/proc/${pid}/cwd`).startsWith(root) && pattern.test(readFileSync(`/proc/${pid}/cmdline`, 'utf8'))
      );
    } catch {
      return false;
    }
  });
}

export async function chaos({ kills, seed }) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'qanat-chaos-')));
  mkdirSync(join(root, 'pipelines'));
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(root, 'pipelines', name), text);
  writeFileSync(join(root, 'effects'), '');
  const options = { cwd: root, env: { ...process.env, TEMPORAL_ADDRESS: undefined, QANAT_TASK_QUEUE: undefined } };
  const qanat = (...args) => promisify(execFile)(process.execPath, [CLI, ...args], options);
  const effects = () => readFileSync(join(root, 'effects'), 'utf8').split('\n').filter(Boolean);
  const next = random(seed);
  const report = { kills: 0, runs: 0, effects: 0, repeats: 0, losses: 0, inDoubts: 0, wrongResults: 0 };
  const expected = [];

  try {
    while (report.kills < kills) {
      const id = `run${report.runs++}`;
      const { input, effects: wanted, output } = plan(id);
      expected.push(...wanted);
      let result;
      // The same id is the same run, so starting it again attaches to it.
      const attach = () => {
        const args = [CLI, 'run', 'main', '--id', id, '--json', '--input-json', JSON.stringify(input)];
        const child = spawn(process.execPath, args, { ...options, stdio: ['ignore', 'pipe', 'ignore'] });
        let stdout = '';
        child.stdout.on('data', (text) => {
          stdout += text;
        });
        once(child, 'close').then(([, signal]) => {
          if (signal === null) result = JSON.parse(stdout);
        });
        return child;
      };
      const progress = async () => {
        const before = effects().length;
        while (result === undefined && effects().length === before) await sleep(10);
      };

      let cli = attach();
      await progress();
      while (result === undefined && report.kills < kills) {
        await sleep(next() * 1200);
        if (result !== undefined) break;
        const victims = VICTIMS[Math.floor(next() * VICTIMS.length)];
        const pids = victims.flatMap((victim) => (victim === 'cli' ? [cli.pid] : pidsOf(root, victim)));
        if (pids.length < victims.length) throw new Error(`Could not find the ${victims} to kill.`);
        for (const pid of pids) process.kill(Number(pid), 'SIGKILL');
        report.kills++;
        if (victims.includes('cli')) cli = attach();
        await qanat('up');
        // Commands that were in flight end by themselves, which says nothing of the run.
        await sleep(100);
        await progress();
      }
      while (result === undefined) await sleep(50);
      if (result.data.error?.kind === 'in_doubt') report.inDoubts++;
      if (!isDeepStrictEqual(result.data.output, output)) {
        report.wrongResults++;
        console.error(`${id}: ${JSON.stringify(result)}`);
      }
    }
    const done = new Set(effects());
    report.effects = done.size;
    report.repeats = effects().length - done.size;
    report.losses = expected.filter((name) => !done.has(name)).length;
    return report;
  } finally {
    await qanat('down');
    rmSync(root, { recursive: true, force: true, maxRetries: 10 });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [kills = 200, seed = 1] = process.argv.slice(2).map(Number);
  const report = await chaos({ kills, seed });
  console.log(JSON.stringify({ seed, ...report }, null, 2));
  process.exitCode = report.repeats + report.losses + report.inDoubts + report.wrongResults > 0 ? 1 : 0;
}
