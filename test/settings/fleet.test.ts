import { expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const STEPS = `  - ask: {prompt: "Go?"}\n  - shell: {command: 'echo "$TARGET \${#API_TOKEN}"', parse: text}`;
const CONFIG = `shell: {env: [TARGET, API_TOKEN]}
mcp_servers: {db: {command: db-server, args: ["postgres://me:pasted-password@db/shop"]}}`;

async function waiting(p: TestProject, header = '') {
  const run = await p.start(pipeline(STEPS, header));
  await until(async () => (await run.questions()).length > 0);
  return run;
}

async function historyOf(p: TestProject, id: string): Promise<string> {
  const { events } = await (await p.temporal()).workflow.getHandle(id).fetchHistory();
  return JSON.stringify(events, (key, value) =>
    key === 'data' && typeof value === 'string' ? Buffer.from(value, 'base64').toString() : value,
  );
}

test('a run keeps the variables of the worker that admitted it, and no history shows them', async () => {
  const p = await project({ 'qanat.yaml': CONFIG }, { worker: false });
  p.startWorker({ TARGET: 'staging', API_TOKEN: 'worker-token' });
  const [kept, lost] = [await waiting(p), await waiting(p)];
  expect(await historyOf(p, kept.id)).toContain('encrypted');
  expect(await historyOf(p, kept.id)).not.toMatch(/staging|worker-token|pasted-password/);

  await p.killWorker();
  p.startWorker({ TARGET: 'production', API_TOKEN: 'rotated' });
  await kept.answer('yes');
  expect((await kept.result()).data.output).toBe('staging 7');

  await p.killWorker();
  p.write({ '.env': 'API_TOKEN=another-value' });
  p.startWorker({ TARGET: 'production' });
  await lost.answer('yes');
  expect(await lost.result()).toMatchObject({ data: { error: { kind: 'setup' } } });
  const stale = await p.cli(['retry', lost.id, '--json'], { env: { TARGET: 'production' } });
  expect(JSON.parse(stale.stdout).data.error).toMatchObject({ kind: 'stale' });
  expect((await p.cli(['retry', lost.id])).stdout).toBe('staging 13\n');
});

test('a command outlives the worker that knew its secret, and its output is dropped only if it holds that secret', async () => {
  const p = await project({ 'qanat.yaml': 'shell: {env: [API_TOKEN]}' }, { worker: false });
  p.startWorker({ API_TOKEN: 'worker-token' });
  const printing = (text: string) =>
    p.start(
      pipeline(`  - shell: {command: 'echo began >> effects; until [ -e go ]; do sleep 0.05; done; echo "${text}"'}`),
    );
  const [leaking, harmless] = [await printing('It is $API_TOKEN.'), await printing('token-worker')];
  await until(() => p.lines('effects').length === 2);
  await p.killWorker();
  p.startWorker();
  p.write({ go: '' });
  expect(await leaking.result()).toMatchObject({ data: { error: { kind: 'in_doubt' } } });
  expect(await historyOf(p, leaking.id)).not.toContain('worker-token');
  expect(await harmless.result()).toMatchObject({ data: { output: 'token-worker\n' } });
  const lines: string[] = [];
  for await (const { text } of harmless.logs()) lines.push(text);
  expect([lines, p.lines('effects')]).toEqual([['token-worker'], ['began', 'began']]);
});

test('a portable run takes its settings to another folder, and uses the secrets that are there', async () => {
  const first = await project(
    { 'qanat.yaml': `${CONFIG}\nfleet: {workspace_timeout: 2}` },
    { env: { TARGET: 'staging', API_TOKEN: 'first-token' } },
  );
  const run = await waiting(first, 'portable: true');
  await first.killWorker();
  const env = { TARGET: 'production', API_TOKEN: 'the-second-token' };
  await project({ 'qanat.yaml': '' }, { taskQueue: first.taskQueue, env });
  await until(() =>
    run.answer('yes').then(
      () => true,
      () => false,
    ),
  );
  expect((await run.result()).data.output).toBe('staging 16');
  expect(await historyOf(first, run.id)).not.toMatch(/first-token|second-token|pasted-password/);
});

test('a terminal is told when its value is not used, and refused when a command would not get its variable', async () => {
  const files = {
    'qanat.yaml': 'shell: {env: [TARGET]}',
    'pipelines/show.yaml': 'pipeline: show\nsteps: [{shell: {command: echo $TARGET $GITHUB_SHA | tee ran}}]',
  };
  const p = await project(files, { env: { TARGET: 'staging', GITHUB_SHA: undefined } });
  for (const args of [['run', 'show'], ['run', 'show', '--dry-run'], ['validate']]) {
    const { code, stderr } = await p.cli(args, { env: { GITHUB_SHA: 'abc' } });
    expect(stderr).toMatch(/show\.yaml:2:.*\$GITHUB_SHA.*shell: \{env: \[TARGET, GITHUB_SHA\]\}/);
    expect([code, p.has('ran')]).toEqual([2, false]);
  }

  expect((await p.cli(['run', 'show'])).stderr).not.toContain('not used');
  for (const options of [[], ['--detach']])
    expect((await p.cli(['run', 'show', ...options], { env: { TARGET: 'production' } })).stderr).toContain(
      "This terminal's TARGET is not used",
    );
});
