import { readdirSync } from 'node:fs';
import { project } from '../support/project.ts';

const TRICKY = '<b>"&amp;\\N #35; `x` %%';
const site = await project({
  'pipelines/route.dot': `digraph route { a [handler=shell, prompt="echo hi", label=${JSON.stringify(TRICKY)}]
    "../b" [handler=shell, prompt="echo oops >&2; false"]; c [handler=noop]; a -> "../b"; a -> c [label=never] }`,
  'pipelines/one.yaml': 'pipeline: one\nsteps: [{transform: {value: 1}}]',
  'pipelines/all.yaml': `pipeline: all
steps:
- for_each: {items: [0, 0, 1], on_error: continue, do: {shell: {command: !expr "'exit ' + str(item)"}}, collect: {transform: {value: pipe}}}
- fold: {items: [1], init: 0, output: n, do: {call: {pipeline: one}}}
- parallel: {branches: {left: {steps: [{tool: {name: file__list, args: {path: .}}}]}}, collect: {transform: {value: 1}}}
- match: {on: n, cases: {"1": {pipeline: one}}, default: {pipeline: route}}
- graph: {nodes: {x: {if: "false", do: {ask: {prompt: Sure?}}}, y: {do: {fail: {message: stop}}}}}
- shell: {command: never}
finally: [{transform: {value: 0}}]`,
});
const draw = async (...args: string[]) => (await site.cli(['graph', ...args])).stdout;
const textsOf = (svg: string) =>
  [...svg.matchAll(/<text[^>]*>([^<]*)</g)].map(([, text]) =>
    text!.replace(
      /&(#?\w+);/g,
      (_, name) => ({ lt: '<', gt: '>', amp: '&', quot: '"' })[name as string] ?? String.fromCharCode(name.slice(1)),
    ),
  );

test('every kind of step is drawn', async () => {
  const mermaid = await draw('pipelines/all.yaml');
  for (const kind of [
    'for_each',
    'shell',
    'fold',
    'call',
    'parallel',
    'left: steps',
    'tool',
    'match',
    'graph',
    'x: ask',
    'y: fail',
    'finally',
  ]) {
    expect(mermaid).toContain(`"${kind}`);
  }
});

test("users' text stays text", async () => {
  expect(textsOf(await draw('route', '--format', 'svg'))).toContain(TRICKY);
  const [, label] = /"a: shell<br>([^"]*)"/.exec(await draw('route'))!;
  expect(label!.replace(/#\d+;/g, '')).not.toMatch(/[<>&#`%\\]/);
  expect(label!.replace(/#(\d+);/g, (_, code) => String.fromCharCode(code))).toBe(TRICKY);
});

test('a picture does not overwrite its pipeline', async () => {
  expect(await site.cli(['graph', 'route', '-o', 'pipelines/route.dot'])).toMatchObject({ code: 2 });
  expect(site.read('pipelines/route.dot')).toContain('handler=shell');
});

test("a run's steps have their states and durations", async () => {
  const { data } = await site.run({ pipeline: 'all' });
  const mermaid = await draw(data.run_id);
  expect(mermaid).toMatch(/"shell<br>[^"]*<br>1 of 3 failed, \d[^"]*".*:::failed/);
  expect(mermaid).toMatch(/"call<br>one<br>ok, \d.*:::ok/);
  expect(mermaid).toMatch(/"call<br>route"\]:::idle/);
  expect(mermaid).toMatch(/"x: ask.*:::skipped/);
  expect(mermaid).toMatch(/"y: fail.*:::failed/);
  expect(mermaid).toMatch(/"shell<br>never".*:::idle/);
});

test('a run is exported to a new folder, with one for each step and none outside it', async () => {
  const { data } = await site.run({ pipeline: 'route' }, { input: 'x' });
  const args = ['status', data.run_id, '--export', 'out'];
  expect(await site.cli(args)).toMatchObject({ code: 0 });
  expect(readdirSync(site.path('out/steps'))).toEqual(['steps[0]', 'steps[0].nodes...%2Fb', 'steps[0].nodes.a']);
  expect(JSON.parse(site.read('out/summary.json'))).toMatchObject({ status: 'error', data: { success: false } });
  expect(site.read('out/steps/steps[0].nodes.a/output.txt')).toBe('hi\n');
  expect(site.read('out/steps/steps[0].nodes...%2Fb/stderr.txt')).toBe('oops\n');
  expect(await site.cli(args)).toMatchObject({ code: 2 });
});
