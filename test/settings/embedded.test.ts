import { spawnSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { beforeEach, expect, test } from '@jest/globals';
import { EmbeddedProject, shell } from '../embedded/embedded-project.ts';
import { until } from '../support/project.ts';

const CONFIG = 'shell: {env: [TARGET, API_TOKEN]}\n';
/** Prints the token backwards, which masking does not hide. */
const SHOW = `echo "[$TARGET] [$(echo "$API_TOKEN" | awk '{ for (i = length; i > 0; i--) printf "%s", substr($0, i, 1) }')]"`;
const define = (name: string, ...steps: object[]) => ({
  [`pipelines/${name}.yaml`]: JSON.stringify({ pipeline: name, steps }),
});

const it = new EmbeddedProject({
  'qanat.yaml': CONFIG,
  'a/tool': '#!/bin/sh\necho a',
  'b/tool': '#!/bin/sh\necho b',
  ...shell('show', SHOW),
  ...define('later', { ask: { prompt: 'Go?' } }, { shell: { command: `${SHOW}; tool || true` } }),
  ...define(
    'flaky',
    { shell: { command: 'echo "first $TARGET"' } },
    { shell: { command: `test -e fixed && ${SHOW}; test -e fixed` } },
  ),
  ...define('needs', { shell: { command: 'true' } }, { shell: { command: 'echo "${TARGET:?}"' } }),
});

beforeEach(() => {
  for (const name of ['.env', 'fixed']) rmSync(it.path(name), { force: true });
});

type Env = Record<string, string>;
const json = async (args: string[], env: Env = {}) => JSON.parse((await it.cli([...args, '--json'], { env })).stdout);
const withTool = (folder: string) => ({ PATH: `${it.path(folder)}:${process.env.PATH}` });

async function launch(id: string, env: Env, ...options: string[]): Promise<void> {
  expect(await json(['run', 'later', '--detach', '--id', id, ...options], env)).toMatchObject({ status: 'started' });
  await until(async () => (await json(['status', id])).status === 'waiting');
}

async function finish(id: string, env: Env = {}) {
  await until(async () => (await it.cli(['answer', id, 'yes'], { env })).code === 0);
  const { data } = await json(['attach', id], env);
  return data.error ?? data.output.trim();
}

test('open runs keep their own variables, PATH and qanat.yaml, also through a kill of worker and server', async () => {
  await launch('one', { TARGET: 'staging', API_TOKEN: 'first-token', ...withTool('a') }, '--on-settle', 'show');
  await launch('two', { API_TOKEN: 'other-token', ...withTool('b') });
  it.write({ 'qanat.yaml': 'shell: {env: [API_TOKEN, TARGET], network: false}' });
  const { worker, server } = it.status;
  for (const { pid } of [worker!, server!]) process.kill(pid, 'SIGKILL');
  // This command starts a worker before the watchdog does.
  const other = { TARGET: 'production', API_TOKEN: 'wrong-token' };
  expect(await finish('one', other)).toBe('[staging] [nekot-tsrif]\na');
  expect((await json(['attach', 'one-then'])).data.output).toBe('[staging] [nekot-tsrif]\n');

  rmSync(it.path('qanat.yaml'));
  expect(await finish('two', other)).toBe('[] [nekot-rehto]\nb');
  it.write({ 'qanat.yaml': CONFIG });
  const found = spawnSync('grep', ['-rlE', '-D', 'skip', 'first-token|other-token', it.root], { encoding: 'utf8' });
  expect(found.stdout).toBe('');
});

test("after a stop, a run has its values and the env file's secrets, and fails for a terminal's secret", async () => {
  it.write({ '.env': 'API_TOKEN=before-edit\nTARGET=filed' });
  await launch('filed', {});
  await launch('lost', { TARGET: 'staging', API_TOKEN: 'terminal-token' });
  await launch('same', { TARGET: 'staging', API_TOKEN: 'known-token' });
  await it.cli(['down']);
  it.write({ '.env': 'API_TOKEN=after-edit\nTARGET=edited' });
  await it.cli(['runs'], { env: { TARGET: 'starter', API_TOKEN: 'known-token' } });

  expect(await finish('filed')).toBe('[filed] [tide-retfa]');
  expect(await finish('same')).toBe('[staging] [nekot-nwonk]');
  expect(await finish('lost')).toMatchObject({ kind: 'setup', message: expect.stringContaining('lost its API_TOKEN') });
  expect((await json(['retry', 'lost'], { API_TOKEN: 'new-token' })).data.output).toBe('[staging] [nekot-wen]\n');
});

test('a secret that has left the env file does not read as empty, and one that refers to the terminal keeps its value', async () => {
  it.write({ '.env': 'API_TOKEN=filed-token' });
  await launch('removed', {});
  it.write({ '.env': 'API_TOKEN=token-of-${TEAM}' });
  await launch('built', { TEAM: 'red' });
  expect(await finish('built', { TEAM: 'blue' })).toBe('[] [der-fo-nekot]');
  rmSync(it.path('.env'));
  expect(await finish('removed')).toMatchObject({
    kind: 'setup',
    message: expect.stringContaining('no longer in .env'),
  });
});

test('a client that is no terminal gets the variables of `qanat up`, and a terminal does not', async () => {
  const plain = async () => {
    const { stdout, stderr } = await it.cli(['run', 'show'], {
      env: { TEMPORAL_ADDRESS: it.status.server!.address, TARGET: 'mine' },
    });
    expect(stderr).toContain("This terminal's TARGET is not used");
    return stdout;
  };
  expect(await plain()).toBe('[] []\n');
  await it.cli(['up'], { env: { TARGET: 'up', API_TOKEN: 'token-of-up' } });
  await it.cli(['up']);
  expect(await plain()).toBe('[up] [pu-fo-nekot]\n');
  expect(await it.says('show')).toBe('[] []');
});

test('a retry keeps the variables, reads secrets afresh, and is stale in a terminal with another value', async () => {
  const first = { TARGET: 'staging', API_TOKEN: 'old-token' };
  expect(await json(['run', 'flaky', '--id', 'flaky'], first)).toMatchObject({ status: 'error' });
  it.write({ fixed: '' });
  const refusal = async (env: Env) => (await json(['retry', 'flaky'], env)).data.error;
  expect(await refusal({ ...first, TARGET: 'production' })).toMatchObject({
    kind: 'stale',
    message: expect.stringContaining('`env -u TARGET qanat retry flaky`'),
  });
  expect(await refusal({})).toMatchObject({ kind: 'setup', message: expect.stringContaining('the secret API_TOKEN') });
  expect((await json(['retry', 'flaky'], { API_TOKEN: 'new-token' })).data.output).toBe('[staging] [nekot-wen]\n');
});

test('a retry takes a variable that was forgotten, unless a finished command has read it', async () => {
  for (const name of ['needs', 'flaky']) await it.cli(['run', name, '--id', `unset-${name}`]);
  it.write({ fixed: '' });
  const env = { TARGET: 'staging' };
  expect((await json(['retry', 'unset-needs'], env)).data.output).toBe('staging\n');
  expect((await json(['retry', 'unset-flaky'], env)).data.error).toMatchObject({ kind: 'stale', step: 'steps[0]' });
  expect((await json(['retry', 'unset-flaky', '--from', 'steps[0]'], env)).data.output).toBe('[staging] []\n');
});

test("another worker of the folder gives a run its terminal's variables", async () => {
  const worker = it.startWorker({ TARGET: 'worker', API_TOKEN: 'worker-token' });
  await until(() => worker.output.stderr.includes('The worker is running'));
  const runs = [1, 2, 3, 4].map((n) => it.says('show', { TARGET: `t${n}`, API_TOKEN: `token-0${n}` }));
  expect(await Promise.all(runs)).toEqual([1, 2, 3, 4].map((n) => `[t${n}] [${n}0-nekot]`));
});
