import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { traceProtocol } from '../../src/activities/traces/activities.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { httpServer } from '../support/http-server.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let model: FakeModel;
let collector: Awaited<ReturnType<typeof httpServer>>;
let p: TestProject;
let isDown = false;
const received: any[] = [];

const settings = (more = '') => `OTEL_EXPORTER_OTLP_ENDPOINT=${collector.url}
OTEL_EXPORTER_OTLP_PROTOCOL=http/json
OTEL_EXPORTER_OTLP_HEADERS=x-team=ops
OTEL_SERVICE_NAME=nightly
${more}`;

beforeAll(async () => {
  model = await startFakeModel();
  collector = await httpServer(({ headers }, response, body) => {
    if (isDown) return response.writeHead(400).end();
    if (headers['content-type'] === 'application/json') received.push(...JSON.parse(body).resourceSpans);
    return response.end();
  });
  const models = `models: {default: {provider: openai-compatible, base_url: "${model.url}", model: small-1}}`;
  p = await project({ 'qanat.yaml': models, '.env': settings(), 'notes.txt': 'private notes' });
});
afterAll(() => Promise.all([model.close(), collector.close()]));

const plain = ({ attributes }: any) =>
  Object.fromEntries(attributes.map(({ key, value }: any) => [key, Object.values(value)[0]]));

/** Waits until the export of a run has ended. */
async function spansOf(id: string) {
  const client = await p.temporal();
  const { runId } = await client.workflow.getHandle(id).describe();
  await client.workflow.result(`trace/${runId}`);
  return received
    .flatMap(({ scopeSpans }) => scopeSpans[0].spans)
    .filter(({ traceId }) => traceId === runId.replaceAll('-', ''))
    .map((span) => ({ ...span, attributes: plain(span) }));
}

const AGENT = '- agent: {prompt: Read my private plans, output: summary}';

test('a run, each step and each call of an agent has one span, also after a crash and a failed export', async () => {
  model.script({ calls: [{ name: 'file__read', args: { path: 'notes.txt' } }] }, 'A private answer');
  const steps = `${AGENT}
- for_each: {items: [private, b], on_error: abort, do: {shell: {command: "true"}}, collect: {transform: {value: 1}}}
- shell: {label: Wait, command: 'touch waits; until [ -e go ]; do sleep 0.05; done; echo private; exit 3'}`;
  const run = await p.start(pipeline(steps));
  await until(() => p.has('waits'));
  await p.killWorker();
  isDown = true;
  p.write({ go: '' });
  p.startWorker();
  await until(() => collector.requests.length > 0);
  isDown = false;

  const spans = await spansOf(run.id);
  const nameOf = (id: string) => spans.find(({ spanId }) => spanId === id)?.name;
  expect(spans.map(({ name, parentSpanId }) => [name, nameOf(parentSpanId)])).toEqual([
    ['run main', undefined],
    ['agent summary', 'run main'],
    ['for_each steps[1]', 'run main'],
    ['shell steps[1].do[*]', 'for_each steps[1]'],
    ['shell steps[1].do[*]', 'for_each steps[1]'],
    ['transform steps[1].collect', 'for_each steps[1]'],
    ['shell Wait', 'run main'],
    ['chat small-1', 'agent summary'],
    ['execute_tool file__read', 'agent summary'],
    ['chat small-1', 'agent summary'],
  ]);
  expect(new Set(spans.map(({ spanId }) => spanId)).size).toBe(spans.length);
  expect(spans[6]).toMatchObject({
    status: { code: 2 },
    attributes: { 'error.type': 'shell', 'process.exit.code': 3 },
  });
  expect(spans[7]).toMatchObject({
    kind: 3,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.request.model': 'small-1',
      'gen_ai.usage.input_tokens': expect.any(Number),
    },
  });
  expect(JSON.stringify(received)).not.toContain('private');
  expect(plain(received[0].resource)['service.name']).toBe('nightly');
  expect(collector.requests[0]).toMatchObject({ url: '/v1/traces', headers: { 'x-team': 'ops' } });
});

test('prompts go out when they are asked for, and a run that is terminated has its trace too', async () => {
  p.write({ '.env': settings('OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true') });
  model.script('The answer');
  const run = await p.start(pipeline(`${AGENT}\n- ask: {prompt: Go on?}`));
  await until(async () => (await run.summary()).status === 'waiting');
  await (await p.temporal()).workflow.getHandle(run.id).terminate();
  const spans = await spansOf(run.id);
  expect(spans[0].attributes).toMatchObject({ 'qanat.run.id': run.id, 'qanat.run.status': 'error' });
  expect(spans.at(-1).attributes).toMatchObject({
    'gen_ai.input.messages': expect.stringContaining('Read my private plans'),
    'gen_ai.output.messages': expect.stringContaining('The answer'),
  });
});

test('the default protocol is protobuf, and the sampler is followed', async () => {
  const requestsFor = async (more: string) => {
    p.write({ '.env': `OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=${collector.url}/own\n${more}` });
    collector.requests.length = 0;
    await spansOf((await p.run(pipeline('- transform: {value: 1}'))).data.run_id);
    return collector.requests;
  };
  expect(await requestsFor('')).toMatchObject([{ url: '/own', headers: { 'content-type': 'application/x-protobuf' } }]);
  expect(await requestsFor('OTEL_TRACES_SAMPLER=parentbased_always_off')).toEqual([]);
});

test('only the standard variables turn traces on', () => {
  const on = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://collector:4318' };
  const off = [
    {},
    { OTEL_SERVICE_NAME: 'a' },
    { ...on, OTEL_SDK_DISABLED: 'TRUE' },
    { ...on, OTEL_TRACES_EXPORTER: 'none' },
  ];
  expect(off.map(traceProtocol)).toEqual(off.map(() => undefined));
  expect(traceProtocol({ OTEL_TRACES_EXPORTER: 'otlp', OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' })).toBe('grpc');
  expect(() => traceProtocol({ ...on, OTEL_EXPORTER_OTLP_PROTOCOL: 'udp' })).toThrow(/must be one of/);
});
