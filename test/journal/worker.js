// A process that performs the effects that its parent sends, in a real workspace and with no Temporal.
// It is the only file of these tests that knows how a worker is put together.
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { perform } from '../../dist/activities/effects/perform.js';
import { createActivities } from '../../dist/activities/index.js';
import { Journal } from '../../dist/activities/journal/journal.js';
import { Liveness } from '../../dist/activities/process/liveness.js';
import { SupervisorPool } from '../../dist/activities/process/supervisor-pool.js';
import { defineTool } from '../../dist/activities/tools/define.js';
import { Toolbox } from '../../dist/activities/tools/toolbox.js';
import { findProject } from '../../dist/project/project.js';
import { openState } from '../../dist/project/state.js';
import { HISTORY_FORMAT } from '../../dist/protocol/effects.js';

const note = defineTool({
  name: 'note',
  description: 'Adds a line to the file `log`. With `hold`, it then waits for the file `go`.',
  input: z.object({ line: z.string(), hold: z.boolean().optional(), safe: z.boolean().optional() }),
  idempotent: ({ safe }) => safe === true,
  async run({ line, hold }, { signal }) {
    appendFileSync('log', `${line}\n`);
    signal.addEventListener('abort', () => appendFileSync('log', 'aborted\n'));
    while (hold && !existsSync('go')) await sleep(20);
    return process.pid;
  },
});

const project = findProject(process.cwd());
const { workspace: id } = openState(project);
const liveness = new Liveness(project.stateDir);
const workspace = {
  id,
  project,
  liveness,
  pool: new SupervisorPool(liveness),
  tools: new Toolbox({ root: project.root, tools: [note] }),
  settingsOf: () => project.settings(),
};
const run = {
  format: HISTORY_FORMAT,
  id: 'run',
  journal: 'journal',
  launcher: 'default',
  secrets: [],
  maxValueBytes: 2 ** 26,
  caps: {},
};
await Journal.open(project.stateDir, run.journal, { id: run.id, server: 'none' });

const keyOf = (step) => `${step}##`;
const begin = (step, effect) =>
  perform(workspace, { run, call: { key: keyOf(step), step, effect, lineage: '' } }, () => {});
const kill = (step) => createActivities(workspace).kill({ run, keys: [keyOf(step)] });

/** The worker sends itself this signal between its next entry and the start of that work. */
function interrupt(signal) {
  const { begin } = Journal.prototype;
  Journal.prototype.begin = async function (...args) {
    Journal.prototype.begin = begin;
    const isFirst = await begin.apply(this, args);
    appendFileSync('interrupted', '');
    process.kill(process.pid, signal);
    return isFirst;
  };
}

process.on('message', async ({ id, step, effect, signal }) => {
  if (signal) interrupt(signal);
  process.send({ id, outcome: await (effect ? begin(step, effect) : kill(step)) });
});
process.on('disconnect', () => process.exit());
process.send({ id: 0, pid: process.pid });
