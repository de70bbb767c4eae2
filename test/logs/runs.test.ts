import { type LogLine, type LogOptions, lastLines, readLogs } from '../../dist/client/inspect/logs.js';
import { EmbeddedProject, shell } from '../embedded/embedded-project.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const SUITE = `
const test = require('node:test');
const assert = require('node:assert');
test('adds the tax', () => assert.strictEqual(119, 120, 'the total lacks a cent'));
`;

let fake: FakeModel;
let app: TestProject;

beforeAll(async () => {
  fake = await startFakeModel();
  app = await project({
    'qanat.yaml': `models: {default: {provider: openai-compatible, base_url: "${fake.url}", model: small}}`,
    '.env': 'TOKEN=s3cr3t-t0ken-value\n',
    'tax.test.cjs': SUITE,
  });
});
afterAll(() => fake.close());

const waitFor = (file: string) => `until [ -e ${file} ]; do sleep 0.05; done`;
const steps = (...list: object[]) => JSON.stringify({ pipeline: 'main', steps: list });
const sh = (command: string, more = {}) => ({ shell: { command, ...more } });
const texts = (lines: LogLine[]) => lines.map(({ text }) => text);
const numbers = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, at) => String(from + at));

/** `lines` fills while it reads. */
function reading(id: string, options: LogOptions = {}, p = app) {
  const lines: LogLine[] = [];
  const done = (async () => {
    for await (const line of readLogs(p.qanat.link, id, options)) lines.push(line);
    return lines;
  })();
  return { lines, done };
}
const logsOf = (id: string, options?: LogOptions, p = app) => reading(id, options, p).done;

test('a failed test suite says why in its error and in its log, with no worker', async () => {
  const p = await project({ 'tax.test.cjs': SUITE });
  const { data } = await p.run(steps(sh('echo built'), sh('echo testing >&2; node --test tax.test.cjs')));
  expect(data.error).toMatchObject({ code: 1, stderr: 'testing', stdout: expect.stringContaining('lacks a cent') });
  expect(data.error.message).toMatch(/End of stderr:\ntesting\nEnd of stdout:\n.*lacks a cent/s);

  await p.killWorker();
  const all = await p.cli(['logs', data.run_id]);
  expect(all).toMatchObject({ code: 0, stdout: expect.stringMatching(/^steps\[0\] \| built\n/) });
  const { stdout } = await p.cli(['logs', data.run_id, '--failed']);
  expect(stdout).toMatch(/^steps\[1\] \| .*lacks a cent/m);
  expect(stdout).not.toContain('built');
  const json = await p.cli(['logs', data.run_id, '--step', 'steps[0]', '--json']);
  expect(JSON.parse(json.stdout).data.lines).toEqual([{ step: 'steps[0]', stream: 'stdout', text: 'built' }]);
  expect(await p.cli(['logs', 'no-such-run'])).toMatchObject({ code: 2, stderr: expect.stringContaining('no run') });
});

test('a timeout keeps the output, masked, in the log and in the error', async () => {
  const { data } = await app.run(
    pipeline(`  - shell:
      command: echo "using $T"; echo stuck >&2; printf %.10s "$T"; sleep 600
      env: {T: !secret TOKEN}
      timeout: 2s`),
  );
  expect(data.error).toMatchObject({ kind: 'timeout', stdout: 'using ***\n***', stderr: 'stuck' });
  expect(data.error.message).toContain('End of stdout:\nusing ***');
  expect(texts(await logsOf(data.run_id)).sort()).toEqual(['***', 'stuck', 'using ***']);
});

test('output over the size limit still leaves both ends of a log', async () => {
  const { data } = await app.run(steps(sh('echo first; yes the same again')));
  expect(data.error).toMatchObject({ kind: 'limit', stdout: expect.stringContaining('the same again') });
  const lines = texts(await logsOf(data.run_id));
  expect([lines[0], lines.at(-2)]).toEqual(['first', 'the same again']);
  expect(lines.filter((line) => line.includes('left out'))).toHaveLength(1);
});

test('a running command shows its lines, and its unfinished last line', async () => {
  const run = await app.start(steps(sh(`echo one; printf 'at 40%%'; ${waitFor('go-1')}; echo; echo two >&2`)));
  const follower = reading(run.id, { follow: true });
  await until(() => follower.lines.length > 0);
  const client = await app.temporal();
  expect(await lastLines(client, [run.id, 'gone'])).toEqual(new Map([['steps[0]', 'at 40%']]));
  expect(texts(await logsOf(run.id))).toEqual(['one']);

  const stop = new AbortController();
  const stopped = reading(run.id, { follow: true, signal: stop.signal });
  await until(() => stopped.lines.length > 0);
  stop.abort();
  expect(texts(await stopped.done)).toEqual(['one']);

  app.write({ 'go-1': '' });
  expect(texts(await follower.done)).toEqual(['one', 'at 40%', 'two']);
});

test('more than a heartbeat holds comes in pages, each line once, also when the worker is killed', async () => {
  const p = await project();
  const script = `echo ran >> effects; seq 5000; ${waitFor('a')}; seq 5001 10000; ${waitFor('b')}; seq 10001 10010`;
  const run = await p.start(steps(sh(script)));
  const follower = reading(run.id, { follow: true }, p);
  await until(() => follower.lines.length === 5000);
  await p.killWorker();
  p.write({ a: '' });
  p.startWorker();
  await until(() => follower.lines.length === 10_000);
  p.write({ b: '' });
  expect(texts(await follower.done)).toEqual(numbers(1, 10_010));
  expect(texts(await logsOf(run.id, {}, p))).toEqual(numbers(1, 10_010));
  expect(p.lines('effects')).toEqual(['ran']);
});

test('a follower gets each item of a fan-out that needs child workflows', async () => {
  const items = numbers(1, 1500);
  const run = await app.start(
    pipeline(`  - for_each: {on_error: abort, over: ctx.items, do: {shell: {command: !expr "'echo ' + item"}}, collect: {transform: {value: "1"}}}
  - shell: {command: echo end}`),
    { items },
  );
  const lines = await logsOf(run.id, { follow: true });
  expect((await run.result()).status).toBe('ok');
  const { events } = await (await app.temporal()).workflow.getHandle(run.id).fetchHistory();
  expect(events!.some((event) => event.childWorkflowExecutionStartedEventAttributes)).toBe(true);
  expect(lines.pop()!.text).toBe('end');
  expect(lines.map(({ step, text }) => `${step} ${text}`).sort()).toEqual(
    items.map((item, at) => `steps[0].do[${at}] ${item}`).sort(),
  );
});

test("the last line of an item's command is never another item's, and is masked", async () => {
  const env = { DATABASE_URL: 'postgres://app:madeUpPassw0rd@db/app' };
  const p = await project({ 'qanat.yaml': 'shell: {env: [DATABASE_URL]}' }, { env });
  const command = `{command: 'printf "$ITEM $DATABASE_URL"; sleep 1.$((ITEM % 4 * 2))', env: {ITEM: !expr str(item)}}`;
  const run = await p.start(
    pipeline(
      `  - for_each: {on_error: abort, over: ctx.items, max_parallel: 8, do: {shell: ${command}}, collect: {transform: {value: "1"}}}`,
    ),
    { items: Array.from({ length: 32 }, (_, item) => item) },
  );
  const shown: [step: string, line: string][] = [];
  for await (const _ of run.follow({ intervalMs: 100 })) shown.push(...(await run.lastLines()));
  expect((await run.result()).status).toBe('ok');
  expect(shown.length).toBeGreaterThan(0);
  expect(shown).toEqual(shown.map(([step]) => [step, `${/do\[(\d+)/.exec(step)![1]} postgres://app:***@db/app`]));
});

test('`failed` keeps the attempts that failed, and a retry does not print what it reused', async () => {
  const flaky = sh('if [ -e tried ]; then echo second; else touch tried; echo first; exit 1; fi', {
    retry: { attempts: 2 },
  });
  const { data } = await app.run(steps(flaky, sh('echo last; test -e fixed')));
  expect(texts(await logsOf(data.run_id))).toEqual(['first', 'second', 'last']);
  expect(texts(await logsOf(data.run_id, { failed: true }))).toEqual(['first', 'last']);
  app.write({ fixed: '' });
  const retried = JSON.parse((await app.cli(['retry', data.run_id, '--json'])).stdout);
  expect(texts(await logsOf(retried.data.run_id))).toEqual(['last']);
});

test('the log of an agent has its prompt, its replies, its calls and the output of its commands', async () => {
  const call = { name: 'shell', args: { command: 'echo oops >&2; exit 3' } };
  fake.script({ text: 'Let me try.', calls: [call] }, 'It is broken.');
  const { data } = await app.run(steps({ agent: { prompt: 'Try it', capabilities: { tools: ['shell'] } } }));
  expect((await logsOf(data.run_id)).map(({ stream, text }) => `${stream} ${text}`).slice(0, 5)).toEqual([
    'agent prompt: Try it',
    'agent model default: Let me try.',
    `agent call shell: ${JSON.stringify(call.args)}`,
    'stderr oops',
    'agent error shell: The command exited with code 3.',
  ]);
  expect(texts(await logsOf(data.run_id)).at(-1)).toBe('model default: It is broken.');
  expect(await logsOf(data.run_id, { failed: true })).toEqual([]);

  fake.script({ calls: [call] }, { status: 400, text: 'No.' });
  const failed = await app.run(steps({ agent: { prompt: 'Again', capabilities: { tools: ['shell'] } } }));
  expect(texts(await logsOf(failed.data.run_id, { failed: true }))).toEqual(
    expect.arrayContaining(['prompt: Again', 'oops', expect.stringMatching(/^error: .*No\./)]),
  );
});

test('`qanat logs -f` ends when its reader has gone', async () => {
  const run = await app.start(steps(sh('until [ -e go-2 ]; do echo tick; sleep 0.05; done')));
  const logs = app.spawnCli(['logs', run.id, '-f']);
  await until(() => logs.output.stdout);
  logs.stdout!.destroy();
  expect(await logs.finished).toMatchObject({ code: 0, stderr: '' });
  app.write({ 'go-2': '' });
  await run.result();
});

test('on the embedded server, `qanat logs -f` goes on through a restart', async () => {
  const p = new EmbeddedProject(shell('slow', `echo before; ${waitFor('go')}; echo after`));
  await p.cli(['run', 'slow', '--id', 'slow', '--detach']);
  const logs = p.spawnCli(['logs', 'slow', '-f']);
  await until(() => logs.output.stdout);
  await p.cli(['down']);
  p.write({ go: '' });
  await p.cli(['up']);
  expect(await logs.finished).toEqual({ code: 0, stdout: 'steps[0] | before\nsteps[0] | after\n', stderr: '' });
}, 180_000);
