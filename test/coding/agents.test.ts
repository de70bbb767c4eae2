/** Every coding agent, played by a script that prints the events in a file. */
import { rmSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { readConfig } from '../../src/project/config/read.ts';
import { Budget } from '../../src/workflows/budget/budget.ts';
import { refused, session } from '../mcp/session.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';
import { player, STREAMS } from './streams.ts';

let model: FakeModel;
let p: TestProject;
const PROVIDERS = Object.keys(STREAMS) as (keyof typeof STREAMS)[];

const play = (events: object[], then = '') =>
  p.write({ events: events.map((event) => `${JSON.stringify(event)}\n`).join(''), then });
const agent = (name: string, more = '') => `- agent: {prompt: Fix it., model: ${name}, ${more}}`;
const errorOf = async (steps: string, more = {}) => (await p.run({ definition: pipeline(steps), ...more })).data.error;

beforeAll(async () => {
  model = await startFakeModel();
  const home = await project({}, { worker: false });
  const models = {
    ...Object.fromEntries(PROVIDERS.map((provider) => [provider, { provider, command: 'player' }])),
    missing: { provider: 'codex', command: 'no-such-agent' },
    default: { provider: 'openai-compatible', model: 'm', base_url: model.url },
  };
  const config = JSON.stringify({ models, identities: { reader: { tools: ['file__read'] } } });
  const env = { HOME: home.root, XDG_CACHE_HOME: process.env.XDG_CACHE_HOME ?? `${process.env.HOME}/.cache` };
  p = await project(
    { 'qanat.yaml': config, '.env': 'A=1\n', 'sub/x': '' },
    { env: { ...env, PATH: `${home.path('bin')}:${process.env.PATH}` } },
  );
  home.write({ 'bin/player': player(p.root) });
});
beforeEach(() => rmSync(p.path('starts'), { force: true }));
afterAll(() => model.close());

test.each(PROVIDERS)(
  '%s: its events give the answer, the usage and the files, and its session goes on',
  async (name) => {
    const { done, usage, resume } = STREAMS[name];
    play(done);
    const handle = await p.start(pipeline(`${agent(name, 'conversation: c')}\n${agent(name, 'conversation: c')}`));
    expect(await handle.result()).toMatchObject({ status: 'ok' });
    const [first] = await handle.steps();
    expect(first).toMatchObject({ output: 'Fixed.', usage, files: ['a.txt'] });
    expect(first.conversation?.at(-2)?.role).toMatch(/call|result/);
    expect(p.lines('starts').map((line) => line.includes(resume))).toEqual([false, true]);
  },
);

test.each(PROVIDERS)('%s: exit code 0 is no success after an error, or without the closing event', async (name) => {
  const { done, unauthorised } = STREAMS[name];
  play(done.slice(0, -1));
  expect(await errorOf(agent(name))).toMatchObject({
    kind: 'agent',
    message: expect.stringContaining('before it was done'),
  });
  play(unauthorised);
  expect(await errorOf(agent(name))).toMatchObject({ kind: 'setup', message: expect.stringContaining('no login') });
});

test('Claude Code fails if it was refused a tool', async () => {
  play([{ ...STREAMS['claude-code'].done.at(-1), permission_denials: [{ tool_name: 'Edit' }] }]);
  expect(await errorOf(agent('claude-code'))).toMatchObject({
    kind: 'agent',
    message: expect.stringContaining('Edit'),
  });
});

test('in another folder, or after another model, a new session is told the conversation so far', async () => {
  play(STREAMS.opencode.done);
  model.script('A plan.');
  const steps = [
    agent('default', 'conversation: c'),
    agent('opencode', 'conversation: c'),
    agent('opencode', 'conversation: c, cwd: sub'),
  ];
  await p.output(pipeline(steps.join('\n')));
  expect(p.read('starts')).not.toContain('--session');
  expect(p.read('sub/prompt')).toMatch(
    /so far:\nprompt: Fix it\.\nmodel: A plan\.\nprompt: Fix it\.\nmodel: Fixed\.\n\nFix it\.$/,
  );
});

test('the cost cap stops a running agent, and what it spent counts', async () => {
  const { done } = STREAMS.opencode;
  play(done.slice(0, 3), `[ $(wc -l < starts) = 1 ] || sleep 600; echo '${JSON.stringify(done.at(-1))}'`);
  const { error, usage } = (
    await p.run({ definition: pipeline(`${agent('opencode')}\n${agent('opencode')}`), max_cost_usd: 0.6 })
  ).data;
  expect(error).toMatchObject({ kind: 'limit', message: expect.stringContaining('spent $0.75 of its $0.6') });
  expect(usage.cost_usd).toBe(0.75);
  expect(await errorOf(agent('codex'), { max_cost_usd: 1 })).toMatchObject({
    kind: 'setup',
    message: expect.stringContaining('price'),
  });
});

test('the ledger counts each report once, also when it comes again or late', () => {
  const budget = new Budget({ caps: { costUsd: 4 }, spawns: 0, spentUsd: 0, open: [] });
  const charge = (key: string, soFarUsd?: number) =>
    budget.charge({ key, spawn: false, minUsd: 0, maxUsd: 0, soFarUsd }).type;
  for (const key of ['a', 'b']) charge(key);
  expect([charge('a', 2), charge('a', 1), charge('a', 2), charge('b', 2), charge('b', 3)].lastIndexOf('granted')).toBe(
    3,
  );
  budget.settle({ key: 'a', usd: 2.5 });
  charge('a', 2);
  expect(budget.balance.spentUsd).toBe(5.5);
});

test('its log can be read while it runs, and a timeout or a cancel ends it', async () => {
  play(STREAMS.opencode.done.slice(0, 3), 'sleep 600');
  const [late, cancelled] = await Promise.all(
    ['timeout: 1s', ''].map((more) => p.start(pipeline(agent('opencode', more)))),
  );
  await until(async () => (await p.cli(['logs', cancelled.id])).stdout.includes('call edit: {"filePath":"a.txt"}'));
  await p.cli(['cancel', cancelled.id, '--now']);
  expect(await cancelled.result()).toMatchObject({ status: 'cancelled' });
  expect(await late.result()).toMatchObject({
    data: { error: { kind: 'timeout' }, usage: { models: { opencode: { cost_usd: 0.25 } } } },
  });
});

test('it is a write: later commands are untrusted, and a retry neither repeats it nor builds on it when out of date', async () => {
  play(STREAMS.codex.done);
  const save = (first: string) =>
    p.write({
      'main.yaml': pipeline(
        `- shell: {command: "${first}", idempotent: true}\n${agent('codex')}\n- shell: {command: cat .env}`,
      ),
    });
  save('true');
  const { run_id, error } = (await p.run({ file: 'main.yaml' })).data;
  expect(error.message).toContain('untrusted, because it can run after main.yaml:5');
  expect(await (await p.qanat.retry(run_id)).result()).toMatchObject({ data: { error: { step: 'steps[2]' } } });
  save('true again');
  expect((await p.cli(['retry', run_id])).stderr).toContain("--keep 'steps[1]'");
  expect(p.lines('starts')).toHaveLength(1);
});

test.each([
  ['missing', '', 'setup', 'npm install --global @openai/codex'],
  ['codex', 'identity: reader', 'denied', 'needs the tool shell'],
  ['codex', 'capabilities: {tools: [file__read]}', 'denied', 'needs the tool shell'],
  ['codex', 'cache: true', 'invalid', 'cannot be cached'],
])('the model %s with {%s} is refused before any step runs', async (name, more, kind, words) => {
  const steps = `- shell: {command: touch starts}\n${agent(name, more)}`;
  expect(await errorOf(steps)).toMatchObject({ kind, message: expect.stringContaining(words) });
  expect(p.has('starts')).toBe(false);
});

test('a misspelt provider gets a suggestion', () => {
  expect(() => readConfig('models: {a: {provider: codx}}')).toThrow(/must be one of anthropic.*Did you mean 'codex'/);
});

test('a definition sent over MCP cannot use one', async () => {
  const mcp = await session(p, undefined, undefined, ['--allow-writes']);
  for (const name of ['codex', `!expr "'co' + 'dex'"`])
    expect(await mcp.call('run_pipeline_inline', { definition: pipeline(agent(name)) })).toMatchObject(
      refused('denied', /coding agent/),
    );
});

test('doctor runs each one, and says which cannot run', async () => {
  play(STREAMS.codex.done);
  const { stdout } = await p.cli(['doctor']);
  expect(stdout).toMatch(/✓ +model codex .*player/);
  expect(stdout).toMatch(/✗ +model missing .*not on PATH/);
  expect(stdout).toMatch(/✗ +model opencode .*an event that Qanat cannot read/);
});
