import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { openClient } from '../../src/client/connection/open.ts';
import { resolveEndpoint } from '../../src/embedded/endpoint.ts';
import { scratchFolder } from '../support/folders.ts';
import { CLI, REPO, until } from '../support/project.ts';
import { EmbeddedProject, shell, WAIT_FOR_GO } from './embedded-project.ts';

describe('one project, from its first command', () => {
  const CONFIG = 'shell: {env: [GREETING]}\n';
  const it = new EmbeddedProject({
    'qanat.yaml': CONFIG,
    'tools/which-one': '#!/bin/sh\necho mine',
    ...shell('greet', 'echo "[$GREETING]"'),
    ...shell('digest', 'echo "$GREETING" | wc -c | tr -d " "'),
    ...shell('path', 'which-one || echo none'),
    'pipelines/wait.yaml': `pipeline: wait\nsteps:\n  - shell: {command: "${WAIT_FOR_GO}"}
  - shell: {command: 'echo "finished \${#KEY}"', env: {KEY: !secret KEY}}`,
  });

  async function retentionDays(): Promise<number> {
    const client = await openClient(await resolveEndpoint(it.project, { env: it.env }), it.project);
    const { config } = await client.workflowService.describeNamespace({ namespace: 'default' });
    await client.connection.close();
    return Number(config!.workflowExecutionRetentionTtl!.seconds) / 86_400;
  }

  test('three first commands at once start one server and one worker', async () => {
    expect(await Promise.all([it.says('greet'), it.says('greet'), it.says('greet')])).toEqual(['[]', '[]', '[]']);
    expect(it.commandLines().filter((line) => line.includes('start-dev'))).toHaveLength(1);
    await until(() => it.commandLines().filter((line) => line.includes('qanat worker')).length === 1);
  });

  test('the server is on loopback and has its Web UI', async () => {
    expect(it.status.server!.address).toMatch(/^127\.0\.0\.1:/);
    expect((await fetch(it.status.server!.uiUrl!)).status).toBe(200);
  });

  test('histories are kept for history_days', async () => {
    expect(await retentionDays()).toBe(365);
    it.write({ 'qanat.yaml': `${CONFIG}history_days: 30` });
    expect(await retentionDays()).toBe(30);
  });

  test("a terminal's variable reaches its own run, wins over the env file, and reaches no later run", async () => {
    expect(await it.says('greet', { GREETING: 'first' })).toBe('[first]');
    expect(await it.says('greet')).toBe('[]');
    it.write({ '.env': 'GREETING=filed' });
    expect(await it.says('greet', { GREETING: 'second' })).toBe('[second]');
    expect(await it.says('greet')).toBe('[filed]');
  });

  test('variables are written nowhere', async () => {
    expect(await it.says('digest', { GREETING: 'never-on-disk' })).toBe('14');
    expect(spawnSync('grep', ['-r', '-D', 'skip', '-l', 'never-on-disk', it.root], { encoding: 'utf8' }).stdout).toBe(
      '',
    );
  });

  test("a run gets its terminal's PATH", async () => {
    expect(await it.says('path', { PATH: `${it.path('tools')}:${process.env.PATH}` })).toBe('mine');
  });

  test('a broken qanat.yaml stops launches only', async () => {
    it.write({ 'qanat.yaml': 'shel: {}' });
    const [run, runs] = await Promise.all([it.cli(['run', 'greet']), it.cli(['runs'])]);
    it.write({ 'qanat.yaml': CONFIG });
    expect([run.code, runs.code]).toEqual([3, 0]);
  });

  test('the log is bounded', async () => {
    const { log } = it.status;
    writeFileSync(log, 'x'.repeat(6_000_000), { flag: 'a' });
    await until(() => statSync(log).size < 1_000_000);
    expect(statSync(`${log}.1`).size).toBeGreaterThan(6_000_000);
  });

  test('another version of Qanat replaces the worker, and keeps the server, the variables and the step in flight', async () => {
    const manifest = JSON.parse(readFileSync(join(REPO, 'package.json'), 'utf8'));
    const newer = scratchFolder({ 'package.json': JSON.stringify({ ...manifest, version: '99.0.0' }) });
    cpSync(join(REPO, 'dist'), join(newer, 'dist'), { recursive: true });
    symlinkSync(join(REPO, 'node_modules'), join(newer, 'node_modules'));

    const attached = it.cli(['run', 'wait'], { env: { KEY: 'handed over' } });
    await until(() => it.has('effects'));
    const before = it.status;
    const options = { cwd: it.root, env: it.env, encoding: 'utf8', stdio: 'pipe' } as const;
    expect(execFileSync(process.execPath, [CLI.replace(REPO, `${newer}/`), 'run', 'greet'], options)).toBe('[filed]\n');
    expect(it.status.server).toEqual(before.server);
    expect(it.status.worker).not.toEqual(before.worker);

    it.write({ go: '' });
    expect(await attached).toMatchObject({ code: 0, stdout: 'finished 11\n' });
    expect(it.lines('effects')).toEqual(['started']);
    await until(() => it.commandLines().filter((line) => line.includes('qanat worker')).length === 1);
  });

  test('down stops both, and says so once', async () => {
    expect((await it.cli(['down'])).stdout).toMatch(/^Stopped/);
    expect(it.commandLines()).toEqual([]);
    expect((await it.cli(['down'])).stdout).toMatch(/^Nothing/);
  });
});

test('the embedded server stays while a run waits for an answer, and leaves when only the inbox is left', async () => {
  const it = new EmbeddedProject({
    'qanat.yaml': 'idle_timeout: 0.3',
    'pipelines/ask.yaml': 'pipeline: ask\nsteps:\n  - ask: {prompt: "Go on?"}',
  });
  expect(await it.cli(['run', 'ask', '--id', 'asking', '--detach', '--on-settle', 'deliver'])).toMatchObject({
    code: 0,
  });
  const before = it.status;
  await new Promise((resolve) => setTimeout(resolve, 1_500));
  await until(async () => (await it.cli(['status', 'asking', '--json'])).stdout.includes('"waiting"'));
  expect(it.status).toEqual(before);

  expect(await it.cli(['answer', 'asking', 'yes'])).toMatchObject({ code: 0 });
  await until(() => it.commandLines().length === 0);
  expect((await it.cli(['inbox'])).stdout).toContain('asking');
});

test('a project may lie deep, under a name that means something in a URL or a shell', async () => {
  const folder = join('a b#c?d%41 $x é', 'deep'.repeat(40));
  const it = new EmbeddedProject({
    [join(folder, 'qanat.yaml')]: '',
    [join(folder, 'p.yaml')]: shell('p', 'echo here')['pipelines/p.yaml']!,
  });
  const qanat = (...args: string[]) =>
    spawnSync(process.execPath, [CLI, ...args], { cwd: it.path(folder), env: it.env, encoding: 'utf8' });
  const [run, stop] = [qanat('run', 'p.yaml'), qanat('down')];
  expect([run.stdout, stop.status]).toEqual(['here\n', 0]);
  expect(it.has(join(folder, '.qanat/server/temporal.db'))).toBe(true);
});

test('a server that cannot start is one clear error, and leaves nothing running', async () => {
  const it = new EmbeddedProject({
    broken: '#!/bin/sh\necho "no such flag" >&2; exit 1',
    ...shell('greet', 'echo hello'),
  });
  const { code, stderr } = await it.cli(['run', 'greet'], { env: { QANAT_TEMPORAL_BIN: it.path('broken') } });
  expect([code, stderr]).toEqual([3, expect.stringContaining('server did not start: no such flag')]);
  await until(() => it.commandLines().length === 0);
});

test('in the foreground, up takes over from the background and stops the server when it is told to', async () => {
  const it = new EmbeddedProject(shell('greet', 'echo hello'));
  await it.cli(['up']);
  const foreground = it.spawnCli(['up', '--foreground']);
  await until(() => foreground.output.stderr.includes('Web UI'));
  expect([await it.says('greet'), it.status.worker]).toEqual(['hello', { pid: foreground.pid }]);
  foreground.kill('SIGTERM');
  expect((await foreground.finished).code).toBe(0);
  await until(() => it.commandLines().length === 0);
});
