/**
 * Kills real processes at seeded moments while pipelines run on an embedded server, and counts effects in a file.
 * `node test/crash/chaos.js [KILLS] [SEED]` prints a report; the tests call `chaos` for a short one.
 */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { CLI, Lab, pidsOf, run } from '../../bench/lab.js';
import { randomFrom } from '../histories/random-pipelines.js';
import { startFakeModel } from '../histories/release.js';
import { DEPLOY_FILES, runDeploys } from './chaos-deploys.js';
import { plan, projectFiles, turnOf } from './chaos-pipelines.js';

const VICTIMS = [['worker'], ['worker'], ['worker'], ['server'], ['cli'], ['worker', 'server', 'cli']];
/** How long the model and the site take to answer, so that some kills fall into a call. */
const CALL_MS = 200;
const STUCK_MS = 120_000;
/** These counts of the report must be 0. The others are what the guarantees allow. */
const FAULTS = ['repeats', 'losses', 'inDoubts', 'wrongResults', 'repeatedModelCalls', 'wrongDeploys'];

class Chaos {
  report = {
    kills: 0,
    runs: 0,
    effects: 0,
    modelCalls: 0,
    cutOffModelCalls: 0,
    cutOffToolCalls: 0,
    ...Object.fromEntries(FAULTS.map((name) => [name, 0])),
  };
  /** Goes up when a worker is killed and again when the next is up, so it is odd in between. */
  #epoch = 0;
  #epochOfCall = new Map();
  /** Files for the `watch` trigger. One comes shortly before each kill, and its run writes its name as an effect. */
  dropped = [];

  async open(lab, seed) {
    this.random = randomFrom(seed);
    const model = await startFakeModel({ delayMs: CALL_MS, respond: (request) => this.#callModel(request) });
    lab.defer(model.close);
    const site = createServer(async (request, response) => {
      const name = await text(request).catch(() => '');
      appendFileSync(join(this.root, 'effects'), `${name}\n`);
      setTimeout(() => response.end(), CALL_MS);
    });
    await once(site.listen(0, '127.0.0.1'), 'listening');
    lab.defer(() => site.close().closeAllConnections());
    this.root = lab.folder({ ...projectFiles(model.url, `127.0.0.1:${site.address().port}`), ...DEPLOY_FILES });
    // An isolated agent cannot write in the project, so it counts its starts in its state folder.
    const CODEX_HOME = lab.folder();
    await run('sh', ['-ec', 'git init -q; chmod +x coder; ln effects "$0"', CODEX_HOME], { cwd: this.root });
    this.options = {
      cwd: this.root,
      env: { ...process.env, CODEX_HOME, TEMPORAL_ADDRESS: undefined, QANAT_TASK_QUEUE: undefined },
    };
    lab.defer(() => this.#qanat('down'));
    lab.defer(() => this.cli?.kill('SIGKILL'));
  }

  effects = () => readFileSync(join(this.root, 'effects'), 'utf8').split('\n').filter(Boolean);
  #qanat = (...args) => run(process.execPath, [CLI, ...args], this.options);

  /** A call may be made again only if its worker was killed since, and nothing has acted on its reply. */
  #callModel(request) {
    const { reply, effect } = turnOf(request);
    const before = this.#epochOfCall.get(effect);
    this.#epochOfCall.set(effect, this.#epoch);
    const wasCutOff = (before !== this.#epoch || before % 2 === 1) && !this.effects().includes(effect);
    this.report[before === undefined ? 'modelCalls' : wasCutOff ? 'cutOffModelCalls' : 'repeatedModelCalls']++;
    return reply;
  }

  /** Takes one run to its end, through any retries, and kills until the report has `kills`. Gives its effects. */
  async runOne(kills) {
    const name = `run${this.report.runs++}`;
    const { input, effects, output } = plan(name);
    let command = ['run', 'main', '--input-json', JSON.stringify(input)];
    for (let id = name; ; id += '+') {
      const result = await this.#disturb(id, command, kills, input.rounds);
      const { kind, step } = result.data.error ?? {};
      const round = input.rounds[/^steps\[0\]\.do\[(\d+)\]\.steps\[3\]$/.exec(step)?.[1]];
      if (kind === 'in_doubt' && round !== undefined) {
        // As a user would: ask the site whether the POST arrived.
        this.report.cutOffToolCalls++;
        command = [
          'retry',
          id,
          ...(this.effects().includes(`${round}-post`) ? ['--set', `${step}=null`] : ['--from', step]),
        ];
        continue;
      }
      if (kind === 'in_doubt') this.report.inDoubts++;
      if (!isDeepStrictEqual(result.data.output, output)) {
        this.report.wrongResults++;
        console.error(`${id}: ${JSON.stringify(result)}`);
      }
      return effects;
    }
  }

  async #disturb(id, command, kills, rounds) {
    let result;
    // The same id is the same run, so starting it again attaches to it.
    const attach = () => {
      const args = [CLI, ...command, '--id', id, '--json'];
      this.cli = spawn(process.execPath, args, { ...this.options, stdio: ['ignore', 'pipe', 'ignore'] });
      Promise.all([text(this.cli.stdout), once(this.cli, 'close')]).then(([stdout, [, signal]]) => {
        if (signal === null) result = JSON.parse(stdout);
      });
    };
    const progress = async () => {
      const count = () => this.effects().filter((name) => !name.endsWith('.drop')).length;
      const [before, deadline] = [count(), Date.now() + STUCK_MS];
      for (; result === undefined && count() === before; await sleep(10))
        if (Date.now() > deadline) throw new Error(`${id} is stuck:\n${await this.#qanat('status', id)}`);
    };

    attach();
    const answering = this.#answer(id, rounds, () => result !== undefined);
    await progress();
    while (result === undefined && this.report.kills < kills) {
      this.dropped.push(`${this.dropped.length}.drop`);
      writeFileSync(join(this.root, this.dropped.at(-1)), '');
      await sleep(this.random() * 1200);
      if (result !== undefined) break;
      await this.#kill(VICTIMS[Math.floor(this.random() * VICTIMS.length)], attach);
      // Commands that were in flight end by themselves, which says nothing of the run.
      await sleep(100);
      await progress();
    }
    await answering;
    return result;
  }

  async #kill(victims, attach) {
    const pids = victims.flatMap((victim) => (victim === 'cli' ? [this.cli.pid] : pidsOf(this.root, victim)));
    if (pids.length < victims.length) throw new Error(`Could not find the ${victims} to kill.`);
    const epochs = victims.includes('worker') ? 1 : 0;
    for (const pid of pids) process.kill(Number(pid), 'SIGKILL');
    this.#epoch += epochs;
    this.report.kills++;
    if (victims.includes('cli')) attach();
    await this.#qanat('up');
    this.#epoch += epochs;
  }

  /** An answer that comes too early, or into a crash, is refused, so it is given until the run has acted on it. */
  async #answer(id, rounds, isOver) {
    for (; !isOver(); await sleep(50)) {
      const done = new Set(this.effects());
      const round = rounds.findIndex((name) => done.has(`${name}-collect`) && !done.has(`${name}-right`));
      if (round >= 0)
        await this.#qanat('answer', id, 'right', '--step', `steps[0].do[${round}].steps[1]`).catch(() => {});
    }
  }
}

export async function chaos({ kills, seed }) {
  const [lab, trial] = [new Lab(), new Chaos()];
  try {
    await trial.open(lab, seed);
    const expected = [];
    while (trial.report.kills < kills) {
      const [wrong, effects] = await Promise.all([
        runDeploys(trial.root, `deploy${trial.report.runs}`),
        trial.runOne(kills),
      ]);
      trial.report.wrongDeploys += wrong;
      expected.push(...effects);
    }
    expected.push(...trial.dropped);
    const isLoaded = () => trial.dropped.every((name) => trial.effects().includes(name));
    for (const deadline = Date.now() + 30_000; !isLoaded() && Date.now() < deadline; ) await sleep(200);
    const done = new Set(trial.effects());
    const losses = expected.filter((name) => !done.has(name)).length;
    return { ...trial.report, effects: done.size, repeats: trial.effects().length - done.size, losses };
  } finally {
    await lab.close();
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [kills = 200, seed = 1] = process.argv.slice(2).map(Number);
  const report = await chaos({ kills, seed });
  console.log(JSON.stringify({ seed, ...report }, null, 2));
  process.exitCode = FAULTS.some((name) => report[name] > 0) ? 1 : 0;
}
