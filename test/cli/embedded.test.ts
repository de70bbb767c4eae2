import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  const steps = `  - shell: {command: "echo began >> log; until test -e go; do sleep 0.05; done"}
  - ask: {prompt: "Go on?", choices: [surely]}`;
  p = await project({ 'main.yaml': pipeline(steps) }, { worker: false });
  Object.assign(p.env, { TEMPORAL_ADDRESS: undefined, QANAT_TASK_QUEUE: undefined });
});
afterEach(() => p.cli(['down']));

test('an attached run outlives kill -9 of the embedded pair, and waits out `down` until the next command', async () => {
  const { data } = JSON.parse((await p.cli(['up', '--json'])).stdout);
  const child = p.spawnCli(['run', 'main.yaml', '--id', 'hardy']);
  await until(() => p.has('log') && child.output.stderr.includes('hardy'));
  expect(child.output.stderr).toContain(`${data.ui_url}/namespaces/default/workflows/hardy`);

  process.kill(data.worker_pid, 'SIGKILL');
  process.kill(data.server_pid, 'SIGKILL');
  p.write({ go: '' });
  await until(() => child.output.stderr.includes('Go on?'));

  expect(JSON.parse((await p.cli(['down', '--json'])).stdout).data).toEqual({ stopped: true });
  expect(await p.cli(['answer', 'hardy', 'surely'])).toMatchObject({ code: 0 });
  expect(await child.finished).toMatchObject({ code: 0, stdout: 'surely\n' });
  expect(p.lines('log')).toEqual(['began']);
});
