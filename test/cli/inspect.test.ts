import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { freePort } from '../../src/embedded/server.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
let model: FakeModel;
let config: string;
let metrics: string;
beforeAll(async () => {
  model = await startFakeModel();
  config = `models:\n  default: {provider: openai-compatible, base_url: "${model.url}", model: m, price: {input: 1000, output: 1000}}\n`;
  p = await project({ 'qanat.yaml': config }, { worker: false });
  metrics = `127.0.0.1:${await freePort()}`;
  p.spawnCli(['worker', '--metrics', metrics]);
  model.script({ calls: [{ name: 'file__write', args: { path: 'notes.md', content: 'hi' } }] }, 'Written.');
  const definition = pipeline(`  - fold:
      items: [a, b]
      init: "0"
      do: {shell: {command: !expr "'echo out ' + item + '; echo err >&2'"}}
      output: last
  - agent: {prompt: "Take notes", capabilities: {tools: [file__write]}}`);
  expect(await p.qanat.run({ definition }, { id: 'inspected' })).toMatchObject({ status: 'ok' });
});
afterAll(() => model.close());

test('status shows the steps, the output, the cost and the changed files', async () => {
  const { stdout } = await p.cli(['status', 'inspected']);
  expect(stdout).toMatch(/^inspected +ok +main/);
  for (const part of ['✓ steps[0] fold', '2/2', 'Written.', 'notes.md', '20 tokens in, 10 out, $0.0300'])
    expect(stdout).toContain(part);
});

test("status --step shows a command inside a loop, and an agent's conversation", async () => {
  const { data } = JSON.parse((await p.cli(['status', 'inspected', '--step', 'steps[0].do[1]', '--json'])).stdout);
  expect(data).toMatchObject({
    kind: 'shell',
    input: expect.stringContaining('echo out'),
    output: 'out b\n',
    stderr: 'err\n',
  });
  expect((await p.cli(['status', 'inspected', '--step', 'steps[1]'])).stdout).toMatch(
    /prompt: Take notes.*call file__write.*model default: Written\..*notes\.md/s,
  );
});

test('an unknown run or step exits 2', async () => {
  const asked = [
    ['status', 'nobody'],
    ['attach', 'nobody'],
    ['cancel', 'nobody'],
    ['status', 'inspected', '--step', 'steps[7]'],
  ];
  for (const { code } of await Promise.all(asked.map((args) => p.cli(args)))) expect(code).toBe(2);
});

test("a worker serves Temporal's metrics", async () => {
  const text = async () => (await fetch(`http://${metrics}/metrics`)).text();
  expect(await until(async () => /^temporal_workflow_completed.*/m.exec(await text()))).toBeTruthy();
});

test('doctor asks each model and MCP server, and says how to mend what fails', async () => {
  model.respond(() => 'OK');
  expect(await p.cli(['doctor'])).toMatchObject({ code: 0, stdout: expect.stringMatching(/✓ +model default/) });

  model.respond(() => ({ status: 401, text: 'Who are you?' }));
  p.write({ 'qanat.yaml': `${config}mcp_servers:\n  lost: {command: ./no-such-server}\n` });
  const { code, stdout } = await p.cli(['doctor', '--json']);
  expect(code).toBe(3);
  expect(JSON.parse(stdout).data.checks.filter(({ state }: any) => state === 'error')).toMatchObject([
    { name: 'model default', message: expect.stringContaining('api_key_env') },
    { name: 'mcp lost', message: expect.stringContaining('no-such-server') },
  ]);
});
