import { beforeAll, expect, test } from '@jest/globals';
import { Client as OldClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport as OldTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { FUNCTIONS, LAMBDA_FUNCTIONS } from '../../src/dsl/expression/functions.ts';
import { STEP_FORMS } from '../../src/dsl/steps/index.ts';
import { DOT_EXAMPLE, YAML_EXAMPLE } from '../../src/mcp/grammar.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';
import { GREET, ok, refused, type Session, serverOf, session } from './session.ts';

let p: TestProject;
let s: Session;
beforeAll(async () => {
  p = await project({
    'a.txt': 'four',
    'pipelines/greet.yaml': GREET,
    'pipelines/echo.yaml': 'pipeline: echo\nsteps: [{transform: {value: ctx}}]',
    'pipelines/odd.yaml': 'pipeline: 挨拶\ninputs: {名前: {type: string}}\nsteps: [{transform: {value: ctx.名前}}]',
    'pipelines/gated.yaml': `pipeline: gated
steps:
  - shell: {command: !expr "'touch ' + ctx.gate + '.began; until [ -e ' + ctx.gate + '.open ]; do sleep 0.05; done'", timeout: 60}
  - shell: {command: !expr "'echo passed | tee -a ' + ctx.gate + '.log'", parse: text}`,
  });
  s = await session(p);
});

const inboxItem = (id: string) =>
  until(async () => (await s.call('pipeline_inbox')).data.items.find(({ data }: any) => data.run_id === id));
const inboxIds = async () => (await s.call('pipeline_inbox')).data.items.map(({ data }: any) => data.run_id);

/** Calls `gated`, and waits until its first step is running. */
async function atGate(on: Session, gate: string, signal?: AbortSignal) {
  const messages: string[] = [];
  const onprogress = ({ message = '' }) => void messages.push(message);
  const result = on.call('pipeline__gated', { gate }, { onprogress, signal }).catch((error) => error);
  await until(() => p.has(`${gate}.began`) && messages.length > 0);
  return { result, messages, id: /^Run (\S+) started$/.exec(messages[0])![1] };
}

test('each attached tool gives the result, which then does not reach the inbox', async () => {
  const input = { who: 'Ada' };
  const results = [
    await s.call('run_pipeline', { name: 'greet', input, definition: null, on_settle: 'echo' }),
    await s.call('run_pipeline', { definition: GREET, input, collect: 'attached' }),
    await s.call('run_pipeline_inline', { definition: `\`\`\`yaml\n${GREET}\`\`\``, input }),
    await s.call('pipeline__greet', input),
  ];
  for (const { status, data } of results) {
    expect(status).toBe('ok');
    expect(data).toEqual({ run_id: data.run_id, output: 'Hello, Ada', usage: expect.anything(), dropped: [] });
  }
  const { run_id } = results[0].data;
  expect((await s.call('pipeline_status', { run_id })).data).not.toHaveProperty('named_stores');
  expect((await s.call('pipeline_status', { run_id, stores: true })).data.named_stores).toMatchObject({
    who: 'Ada',
    times: 1,
  });
  expect(await s.call('run_pipeline_inline', { definition: pipeline('- shell: {command: exit 3}') })).toMatchObject({
    status: 'error',
    data: { run_id: expect.any(String), error: { kind: 'shell', step: 'steps[0]', code: 3 } },
  });
  const other = await session(p);
  await other.call('pipeline__greet', input);
  await other.client.close();
  expect(await inboxIds()).toEqual([]);
});

test('an async result waits in the inbox until it is acknowledged, is dropped, or starts another pipeline', async () => {
  const input = { who: 'Ada' };
  const dropped = await s.call('run_pipeline_async', { name: 'greet', input, on_settle: 'drop' });
  const delivered = await s.call('run_pipeline_inline_async', { definition: GREET, input });
  const routed = await s.call('run_pipeline', { name: 'greet', input, collect: 'async', on_settle: 'echo' });
  expect(delivered).toEqual({ status: 'started', data: { run_id: expect.any(String) } });
  const ack = [delivered.data.run_id, `${routed.data.run_id}-then`];
  expect(await inboxItem(ack[0])).toMatchObject(ok('Hello, Ada'));
  expect(await inboxItem(ack[1])).toMatchObject(ok({ status: 'ok', output: 'Hello, Ada' }));
  await until(async () => (await s.call('pipeline_status', dropped.data)).status === 'ok');
  expect((await s.call('pipeline_inbox', { ack })).data).toEqual({ items: [], acknowledged: ack });
  expect(await s.call('pipeline_status', { run_id: 'none' })).toMatchObject(refused('invalid', /no run "none"/));
});

test('an async launch that only the worker can refuse is an error too, and leaves nothing in the inbox', async () => {
  const other = await session(p);
  const result = await other.call('run_pipeline_inline_async', { definition: pipeline('- agent: {prompt: Hi}') });
  expect(result).toMatchObject(refused('setup', /needs the model/));
  await other.client.close();
  const { events } = await (await p.temporal()).workflow.getHandle(`inbox/${result.data.run_id}`).fetchHistory();
  expect(events!.some((event) => event.workflowExecutionSignaledEventAttributes)).toBe(true);
  expect(await inboxIds()).not.toContain(result.data.run_id);
});

test('the examples of the grammar run, and its first 2 KB can stand alone', async () => {
  const { tools } = await s.client.listTools();
  for (const { description = '' } of tools.filter(({ name }) => name.includes('inline'))) {
    expect(Buffer.from(description).subarray(0, 2048).toString()).toContain(YAML_EXAMPLE);
    for (const part of [DOT_EXAMPLE, ...Object.keys({ ...FUNCTIONS, ...LAMBDA_FUNCTIONS, ...STEP_FORMS })])
      expect(description).toContain(part);
  }
  const input = { files: ['a.txt', 'a.txt'] };
  expect(await s.call('run_pipeline_inline', { definition: YAML_EXAMPLE, input })).toMatchObject(ok('Total: 8'));
  for (const definition of [DOT_EXAMPLE, `\`\`\`dot\n${DOT_EXAMPLE.replace(' greet', '')}\n\`\`\``])
    expect(await s.call('run_pipeline_inline', { definition })).toMatchObject(ok('HELLO\n'));
});

test('a pipeline and an input with names that APIs refuse are reached by safe ones', async () => {
  const { name, inputSchema } = (await s.client.listTools()).tools.find(({ title }) => title === '挨拶')!;
  const [argument] = inputSchema.required!;
  expect(`${name} ${argument}`).toMatch(/^pipeline__[\w-]+ [\w-]+$/);
  expect(await s.call(name, { [argument]: '花子' })).toMatchObject(ok('花子'));
});

test('the arguments of a pipeline tool are only ever inputs, and stdout holds only the protocol', async () => {
  const child = p.spawnCli(['mcp']);
  const args = '{"identity":"admin","n":12345678901234567890,"deep":{"__proto__":1}}';
  child.stdin!.write(
    '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}\r\n' +
      'no "JSON\n' +
      `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"pipeline__echo","arguments":${args}}}\n`,
  );
  await until(() => child.output.stdout.split('\n').length > 2);
  child.stdin!.end();
  const { code, stdout } = await child.finished;
  const messages = stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect([code, ...messages.map(({ id }) => id)]).toEqual([0, 1, 2]);
  expect(JSON.stringify(messages[1].result.structuredContent.data.output)).toBe(args.replace(/\d{20}/, '"$&"'));
});

test('an attached run reports its steps, and cancelling the call stops it at the next one', async () => {
  const cancel = new AbortController();
  const { id, messages } = await atGate(s, 'cancel', cancel.signal);
  await until(() => messages.some((message) => /^steps\[0\] shell.*: running$/.test(message)));
  expect(await s.call('pipeline_status', { run_id: id })).toMatchObject({ status: 'running' });
  cancel.abort();
  const history = async () => (await (await p.temporal()).workflow.getHandle(id).fetchHistory()).events!;
  await until(async () => (await history()).some((event) => event.workflowExecutionCancelRequestedEventAttributes));
  p.write({ 'cancel.open': '' });
  expect(await inboxItem(id)).toMatchObject({ status: 'cancelled' });
  expect(p.has('cancel.log')).toBe(false);
});

test('a call whose time is up gives the id, and the run goes on, also if a wait for it is cancelled', async () => {
  const hasty = await session(p, undefined, undefined, ['--max-wait', '300ms']);
  const { status, data } = await hasty.call('pipeline__gated', { gate: 'slow' });
  expect({ status, ...data }).toMatchObject({ status: 'started', notice: expect.stringContaining('pipeline_status') });
  const { run_id } = data;
  expect(await s.call('pipeline_status', { run_id, wait: 0.3 })).toMatchObject({ status: 'running' });
  const signal = AbortSignal.timeout(300);
  await expect(s.call('pipeline_status', { run_id, wait: true }, { signal })).rejects.toThrow();
  const waiting = s.call('pipeline_status', { run_id, wait: true, step: 'steps[1]' });
  p.write({ 'slow.open': '' });
  expect(await waiting).toMatchObject({ data: { step: 'steps[1]', output: 'passed' } });
  expect(await inboxItem(run_id)).toMatchObject(ok('passed'));
});

test('pipeline_cancel ends a run, and the call that waits for it', async () => {
  const { id, result } = await atGate(s, 'now');
  expect((await s.call('pipeline_cancel', { run_id: id, now: true })).status).toMatch(/cancelled|running/);
  expect(await result).toMatchObject({ status: 'cancelled', data: { run_id: id } });
});

test.each([
  ['stdin', (other: Session) => other.client.close()],
  ['kill', (other: Session) => process.kill(other.transport.pid!, 'SIGKILL')],
])('an attachment that is lost (%s) leaves the run to end in the inbox', async (gate, lose) => {
  const other = await session(p);
  const { id, result } = await atGate(other, gate);
  await lose(other);
  await result;
  p.write({ [`${gate}.open`]: '' });
  expect(await inboxItem(id)).toMatchObject(ok('passed'));
  expect(p.lines(`${gate}.log`)).toEqual(['passed']);
});

test('a run that asks returns as waiting, and ends in the inbox once a person has answered', async () => {
  const definition = pipeline('- ask: {prompt: "When?", choices: [now, later]}');
  const { status, data } = await s.call('run_pipeline_inline', { definition });
  expect({ status, ...data }).toMatchObject({ status: 'waiting', questions: [{ prompt: 'When?' }] });
  await (await p.qanat.handle(data.run_id)).answer('later');
  expect(await inboxItem(data.run_id)).toMatchObject(ok('later'));
});

test('a result too large for a client loses whole fields, says so, and keeps the connection', async () => {
  const client = new OldClient({ name: 'test', version: '1' });
  await client.connect(new OldTransport(serverOf(p)));
  const call = async (name: string, args: object) =>
    (await client.callTool({ name, arguments: { ...args } })).structuredContent as any;
  const input = { big: '"'.repeat(6_000_000) };
  const small = await call('run_pipeline_inline', { definition: pipeline('- transform: {value: 1}'), input });
  const large = await call('run_pipeline_inline_async', {
    definition: pipeline('- transform: {value: ctx.big}'),
    input,
  });
  await client.close();
  expect(small).toMatchObject(ok(1));
  const { run_id } = small.data;
  const { data } = await s.call('pipeline_status', { run_id, stores: true });
  expect(data).toMatchObject({ output: 1, omitted: { 'named_stores.big': { bytes: 12_000_002 } } });
  const page = await s.call('pipeline_status', { run_id, field: 'named_stores.big', offset: 5_999_998 });
  expect(page.data).toEqual({ run_id, field: 'named_stores.big', text: '""', offset: 5_999_998, length: 6_000_000 });
  const item = await inboxItem(large.data.run_id);
  expect(item.data).not.toHaveProperty('output');
  expect(item.data.omitted.output).toEqual({ bytes: 12_000_002, preview: expect.stringMatching(/^"\\"/) });
});

test('pipeline_status gives the outline of a closed run, and the record of one step by its label', async () => {
  const definition = `pipeline: shout
steps:
  - for_each:
      items: [a, b]
      on_error: abort
      do: {transform: {label: "Shout {item}", value: "item + '!'"}}
      collect: {transform: {value: pipe}}`;
  const { run_id } = (await s.call('run_pipeline_inline', { definition })).data;
  expect((await s.call('pipeline_status', { run_id })).data.steps).toMatchObject([
    { step: 'steps[0]', state: 'ok', items: { done: 2, total: 2 } },
    { step: 'steps[0].collect', state: 'ok' },
  ]);
  const { data } = await s.call('pipeline_status', { run_id, step: 'Shout b' });
  expect(data).toMatchObject({ step: 'steps[0].do[1]', output: 'b!' });
});
