import { spawnSync } from 'node:child_process';
import { openSync } from 'node:fs';
import { afterAll, beforeEach, describe, expect, test } from '@jest/globals';
import { Masks } from '../../src/activities/masks.ts';
import { readConfig } from '../../src/project/config/read.ts';
import { type FakeRequest, startFakeModel } from '../support/fake-model.ts';
import { CLI, pipeline, project } from '../support/project.ts';

const COMPOSE = 'image: postgres:16\nversion: 1\n';
const model = await startFakeModel();
afterAll(() => model.close());
const app = await project({
  'qanat.yaml': `shell: {env: [DATABASE_URL]}
models: {default: {provider: openai-compatible, base_url: "${model.url}", model: m}}`,
  '.env': 'DATABASE_URL=pg://app:postgres@db/app\n',
});
beforeEach(() => {
  model.script();
  app.write({ 'compose.yml': COMPOSE, copy: '', ran: '' });
});

const steps = (...list: string[]) => pipeline(list.map((step) => `  - ${step}`).join('\n'));
const errorOf = async (...list: string[]) => (await app.run(steps(...list))).data.error?.message;
const READ = 'shell: {command: cat compose.yml, output: text}';
const SAVE = 'tool: {name: file__write, args: {path: copy, content: !expr pipe}}';

async function historyOf(id: string): Promise<string> {
  const { events } = await (await app.temporal()).workflow.getHandle(id).fetchHistory();
  return JSON.stringify(events, (key, value) => (key === 'data' && typeof value === 'string' ? atob(value) : value));
}

test('a history lets nobody test a guess at a secret, unless the run is portable', async () => {
  const guess = async (header: string) => {
    const run = await app.start(pipeline(`  - ${READ}`, header));
    await run.result();
    const history = await historyOf(run.id);
    const { runId } = await (await app.temporal()).workflow.getHandle(run.id).describe();
    const config = readConfig('shell: {env: [DATABASE_URL]}');
    const settings = { config, env: { DATABASE_URL: 'pg://app:postgres@db/app' } };
    const masks = new Masks({ run: { journal: runId, secrets: [] } as any, settings });
    expect(history).not.toMatch(/DATABASE_URL\W+[0-9a-f]{2,8}\\"/);
    return history.includes(/[0-9a-f]{8}/.exec(masks.apply('postgres', 'step'))![0]);
  };
  expect([await guess(''), await guess('portable: true')]).toEqual([false, true]);
});

describe('a value that holds a secret', () => {
  test.each([
    SAVE,
    'shell: {command: cat > copy, stdin: !expr pipe}',
    `shell: {command: "node -e 'fs.writeFileSync(\\"copy\\", JSON.parse(fs.readFileSync(0)))'"}`,
    `shell: {command: !expr "'printf %s ' + pipe + ' > copy'"}`,
    `shell: {command: 'printf %s "$T" > copy', env: {T: !expr "join(split(pipe, '\\n'), '\\n')"}}`,
    `tool: {name: shell, args: {command: cat compose.yml}}\n  - ${SAVE}`,
  ])('arrives whole, and is in no history or log: %s', async (step) => {
    const run = await app.start(steps(READ, step));
    expect((await run.result()).data).toMatchObject({ named_stores: { text: 'image: ***:16\nversion: 1\n' } });
    expect(app.read('copy')).toBe(COMPOSE);
    const logs = await app.cli(['logs', run.id]);
    expect(logs.stdout).toContain('image: ***:16');
    expect(JSON.stringify(await run.steps())).not.toMatch(/postgres|⟦/);
    expect(await historyOf(run.id)).not.toContain('postgres');
  });

  test('arrives whole in a large stdin, and in a retry', async () => {
    const definition = steps(
      'shell: {command: "echo >> ran; cat compose.yml; seq 5000"}',
      'shell: {command: "test -e fixed && head -n 2 > copy", stdin: !expr pipe}',
    );
    const { data } = await app.run(definition);
    app.write({ fixed: '' });
    expect((await app.cli(['retry', data.run_id])).code).toBe(0);
    expect([app.read('copy'), app.read('ran')]).toEqual([COMPOSE, '\n']);
  });

  test('never reaches untrusted code, which fails only if it asks for it', async () => {
    const untrusted = (more: string) => errorOf(READ, `shell: {untrusted: true, ${more}}`);
    expect(await untrusted('command: echo fine')).toBeUndefined();
    expect(await untrusted('command: cat > copy')).toMatch(/DATABASE_URL.*untrusted.*stdin/);
    expect(await untrusted('command: cat >> copy, stdin: !expr pipe')).toMatch(/DATABASE_URL.*untrusted/);
    expect(await errorOf(READ, 'tool: {name: sandboxed_exec, args: {argv: !expr "[pipe]"}}')).toMatch(/untrusted/);
    expect(app.read('copy').trim()).toBe('');
  });

  test('is not compared or matched by its mask', async () => {
    const name = 'shell: {command: echo pos""tgres, parse: text}';
    expect(await errorOf(name, `transform: {value: "pipe == 'postgres'"}`)).toContain('secret DATABASE_URL');
    const dot = 'digraph { node [handler=shell]; a [prompt="cat compose.yml"]; b [prompt=true]';
    const { data } = await app.run(`${dot}; a -> b [condition="outcome.contains(\\"postgres\\")"] }`);
    expect(data.error.message).toContain('secret DATABASE_URL');
  });

  test('is stars in the result of a run, which says so and is not saved as data', async () => {
    app.write({ 'show.yaml': steps(READ) });
    expect((await app.run(steps(READ))).data).toMatchObject({ masked: ['DATABASE_URL.password'] });
    const piped = await app.cli(['run', 'show.yaml']);
    expect(piped).toMatchObject({ code: 0, stdout: 'image: ***:16\nversion: 1\n' });
    expect(piped.stderr).toContain('holds the secret DATABASE_URL');
    const saved = spawnSync(process.execPath, [CLI, 'run', 'show.yaml'], {
      cwd: app.root,
      env: app.env,
      stdio: ['ignore', openSync(app.path('copy'), 'w'), 'pipe'],
    });
    expect([saved.status, app.read('copy')]).toEqual([1, '']);
  });
});

describe('a model', () => {
  const agent = 'agent: {prompt: Go, capabilities: {tools: ["file__*"]}}';
  const read = { calls: [{ name: 'file__read', args: { path: 'compose.yml' } }] };
  const calling = (name: string, argsFor: (seen: string) => object) => (request: FakeRequest) => ({
    calls: [{ name, args: argsFor(JSON.parse(request.messages.at(-1)!.text).content) }],
  });
  const lastResult = () => model.requests.at(-1)!.messages.at(-1)!.text;

  test.each([
    calling('file__write', (seen) => ({ path: 'compose.yml', content: seen.replace(':16', ':17') })),
    calling('file__edit', (seen) => {
      const old_string = seen.split('\n')[0]!;
      return { path: 'compose.yml', old_string, new_string: old_string.replace(':16', ':17') };
    }),
  ])('changes a file that holds a secret, without seeing it (%#)', async (change) => {
    model.script(read, change, 'done');
    await app.output(steps(agent));
    expect(app.read('compose.yml')).toBe(COMPOSE.replace('16', '17'));
    expect(JSON.stringify(model.requests)).not.toContain('postgres');
  });

  test.each([
    calling('file__write', (content) => ({ path: 'copy', content })),
    calling('file__write', (seen) => ({ path: 'compose.yml', content: seen.replace(/⟦.*⟧/, '***') })),
  ])('is told why it cannot move the secret, or write stars over it (%#)', async (change) => {
    model.script(read, change, 'done');
    await app.output(steps(agent));
    expect(lastResult()).toMatch(/^Error: .*secret DATABASE_URL/);
    expect([app.read('compose.yml'), app.read('copy')]).toEqual([COMPOSE, '']);
  });

  test('may write a word of its own that is also a secret', async () => {
    model.script({ calls: [{ name: 'file__write', args: { path: 'copy', content: COMPOSE } }] }, 'done');
    const { data } = await app.run(steps(agent));
    expect(app.read('copy')).toBe(COMPOSE);
    expect(await historyOf(data.run_id)).not.toContain('postgres');
  });

  test("cannot make the operator's steps put the secret anywhere new", async () => {
    const echo = 'agent: {prompt: "{pipe}"}';
    expect(await errorOf(READ, echo, SAVE)).toMatch(/DATABASE_URL.*a model/);
    expect(await errorOf(READ, echo, SAVE.replace('copy', 'compose.yml'))).toBeUndefined();
    expect([app.read('compose.yml'), app.read('copy')]).toEqual([COMPOSE, '']);
  });
});

describe('output that is not UTF-8', () => {
  const print = (more = '') => `shell: {command: "echo >> ran; printf 'K\\\\366ln \\\\200'"${more}}`;

  test('is no error until it is used', async () => {
    expect(await app.output(steps(print(', output: town'), 'shell: {command: printf fine}'))).toBe('fine');
    expect(await app.output(steps(print(', parse: full'), 'transform: {value: pipe.code}'))).toBe(0);
  });

  test.each([
    [[]],
    [[SAVE]],
    [['shell: {command: wc -c}']],
    [['transform: {value: "count(pipe)"}']],
    [['agent: {prompt: "{pipe}"}']],
  ])('fails what uses it, naming its step and `encoding`: %j', async (use) => {
    expect(await errorOf(print(), ...use)).toMatch(/stdout of steps\[0\].*`encoding`/);
  });

  test('is never a reason to run its command again, and a retry decodes it once it has an encoding', async () => {
    const write = (more?: string) => {
      const loop = `for_each: {items: [1], on_error: retry(2), do: {steps: [{${print(more)}}, {${SAVE}}]}, collect: {transform: {value: 1}}}`;
      app.write({ 'pipelines/main.yaml': steps(loop) });
    };
    write();
    const { data } = await app.run({ pipeline: 'main' });
    expect(data.error.message).toContain('`encoding`');
    write(', encoding: windows-1252');
    expect(await app.cli(['retry', data.run_id])).toMatchObject({ code: 0 });
    expect([app.read('copy'), app.read('ran')]).toEqual(['Köln €', '\n']);
  });

  test('is decoded by its byte order mark or its `encoding`', async () => {
    expect(await app.output(steps(String.raw`shell: {command: printf '\377\376o\000k\000'}`))).toBe('ok');
    expect(await app.output(steps(String.raw`shell: {command: printf 'o\000k\000', encoding: utf-16le}`))).toBe('ok');
    expect(await errorOf(print(', encoding: ansi'))).toContain('must be an encoding');
  });

  test('does not take a secret into the history in its bytes', async () => {
    const command = String.raw`printf '\366'; cat compose.yml`;
    const { data } = await app.run(steps(`shell: {command: ${command}, encoding: latin1}`, SAVE));
    expect(app.read('copy')).toBe(`ö${COMPOSE}`);
    expect(await historyOf(data.run_id)).not.toMatch(/postgres|"bytes\W/);
  });
});
