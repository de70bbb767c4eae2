import { symlinkSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { planRequest, requestForFile } from '../../src/project/pipelines/plan-request.ts';
import { folderWith, mistakesIn, pipeline, refusal } from './folder.ts';

const firstStep = ({ plan }: Awaited<ReturnType<typeof planRequest>>) => plan.pipelines[plan.entry]!.steps[0];

test('!file is read beside its definition at each launch', async () => {
  const { project, write } = folderWith({
    'pipelines/a/main.yaml': pipeline('main', 'agent: {prompt: !file ../text/ask.md}'),
    'pipelines/text/ask.md': 'Say\r\n{pipe}',
  });
  expect(firstStep(await planRequest(project, { pipeline: 'main' }))).toMatchObject({ prompt: 'Say\n{pipe}' });
  write({ 'pipelines/text/ask.md': 'Say more' });
  expect(firstStep(await planRequest(project, { pipeline: 'main' }))).toMatchObject({ prompt: 'Say more' });
});

test('the request for a file carries what it includes to a worker that has none of it', async () => {
  const { project, path } = folderWith({
    'w/main.yaml': pipeline('main', 'shell: {command: !file x.sh}'),
    'w/x.sh': 'ls',
  });
  const request = await requestForFile(project, path('w/main.yaml'));
  expect(firstStep(await planRequest(folderWith({}).project, request))).toMatchObject({ command: { value: 'ls' } });
});

test('a mistake in an included file is reported in that file', async () => {
  const { project } = folderWith({ 'ask.md': 'Hello\nto {ctx.nobody}' });
  const { message } = await refusal(planRequest(project, { definition: pipeline('m', 'ask: {prompt: !file ask.md}') }));
  expect(message).toMatch(/^ask\.md:2:9: .*'nobody'/);
});

test('!file reads no secrets, nothing outside the project, and nothing for a definition sent over MCP', async () => {
  const { project, path } = folderWith({ '.env': 'A=1', 'ok.md': 'x', 'empty.md': '', 'half.md': 'x'.repeat(600_000) });
  symlinkSync(folderWith({ 'other.md': 'x' }).path('other.md'), path('link.md'));
  const refused = async (files: string[], origin?: 'mcp') => {
    const definition = pipeline('m', ...files.map((file) => `ask: {prompt: !file ${file}}`));
    return (await refusal(planRequest(project, { definition, origin }))).message;
  };
  expect(await refused(['.env'])).toContain('cannot include .env*');
  expect(await refused(['link.md'])).toContain('stays in the project');
  expect(await refused(['gone.md'])).toMatch(/:3:\d+: Cannot read gone.md: there is no such file/);
  expect(await refused(['empty.md'])).toContain('must not be empty');
  expect(await refused(['half.md', 'half.md'])).toContain('size limit of 1 MiB');
  expect(await refused(['ok.md'], 'mcp')).toContain('over MCP may not use !file');
});

test("a pipeline's secret is not given to a command that is less trusted than the pipeline", async () => {
  const commands = ['command: a, env: {A: own}', 'command: b, untrusted: true', 'command: !expr run.id'];
  const definition = `env: {A: shared, T: !secret T}\n${pipeline('m', ...commands.map((keys) => `shell: {${keys}}`))}`;
  const { plan } = await planRequest(folderWith({}).project, { definition });
  const A = { value: 'shared' };
  expect(plan.pipelines.m!.steps.map((step: any) => step.env)).toEqual([
    { A: { value: 'own' }, T: { secret: 'T' } },
    { A },
    { A },
  ]);
});

test.each([
  ['inputs: {a: {type: bool, min: 1}}', "'min' can be used only with"],
  ['inputs: {a: {type: string, pattern: "("}}', 'not valid: missing closing'],
  ['inputs: {a: {type: integer, min: 2, max: 1}}', "'max' must not be less"],
  ['inputs: {a: {type: integer, max: 1, default: 2}}', 'expected at most 1'],
  ['inputs: {}\ntimeout: !expr limit', "sets 'limit'"],
  ['inputs: {}\nenv: {A: !expr missing}', "sets 'missing'"],
  ['inputs: {}\nfinally: [agent: {prompt: a, model: !expr best}]', "sets 'best'"],
  [
    'finally: [for_each: {rate: 20, on_error: abort, do: {fail: {message: a}}, collect: {fail: {message: a}}}]',
    'a rate such as',
  ],
  ['finally: [shell: {command: a, stdin: !file a.txt}]', 'cannot hold !file'],
])('%s is a mistake', (keys, message) => {
  const mistakes = mistakesIn(`${pipeline('m', 'shell: {command: ls}')}${keys}`);
  expect(mistakes).toEqual([expect.objectContaining({ message: expect.stringContaining(message) })]);
  expect(mistakes[0]!.line).toBeGreaterThan(3);
});
