import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { until } from '../support/project.ts';
import { EmbeddedProject, shell, WAIT_FOR_GO } from './embedded-project.ts';

const it = new EmbeddedProject({
  'qanat.yaml': 'shell: {env: [GREETING]}',
  'pipelines/two.yaml': JSON.stringify({
    pipeline: 'two',
    steps: [{ shell: { command: WAIT_FOR_GO } }, { shell: { command: 'echo "$GREETING"' } }],
  }),
  ...shell('greet', 'echo hello'),
});

test.each([[['server']], [['server', 'worker']]] as const)(
  'after kill -9 of %j, an attached run ends as it would have, on the same ports',
  async (victims) => {
    for (const name of ['go', 'effects']) rmSync(it.path(name), { force: true });
    const attached = it.cli(['run', 'two'], { env: { GREETING: 'kept' } });
    await until(() => it.has('effects'));
    const before = it.status;
    for (const victim of victims) process.kill(before[victim]!.pid, 'SIGKILL');
    it.write({ go: '' });

    expect(await attached).toMatchObject({ code: 0, stdout: 'kept\n' });
    expect(it.lines('effects')).toEqual(['started']);
    expect(it.status.server).toMatchObject({ address: before.server!.address, uiUrl: before.server!.uiUrl });
    expect(it.commandLines().filter((line) => line.includes('start-dev'))).toHaveLength(1);
  },
);

test('a killed worker comes back with no command at all, and with the variables of `qanat up`', async () => {
  it.write({ go: '' });
  await it.cli(['up'], { env: { GREETING: 'kept' } });
  const before = it.status;
  process.kill(before.worker!.pid, 'SIGKILL');
  await until(() => (it.status.worker?.pid ?? before.worker!.pid) !== before.worker!.pid);
  expect(await it.says('two', { TEMPORAL_ADDRESS: before.server!.address })).toBe('kept');
  expect(it.status.server).toEqual(before.server);
});

test('down stops a server whose worker was killed', async () => {
  process.kill(it.status.worker!.pid, 'SIGKILL');
  expect(await it.cli(['down'])).toMatchObject({ code: 0 });
  expect(it.status.server).toBeUndefined();
  await until(() => it.commandLines().length === 0);
});

test("after a reboot, pids and ports that are now another's are left alone, and old runs are still there", async () => {
  const record = JSON.parse(it.read('.qanat/server.json'));
  const bystander = spawn('sleep', ['600']);
  const squatter = createServer((socket) => socket.destroy()).listen(record.port, '127.0.0.1');
  await once(squatter, 'listening');
  try {
    const stale = { pid: bystander.pid, started: 'before the reboot' };
    it.write({ '.qanat/server.json': JSON.stringify({ ...record, server: stale, daemon: stale }) });
    expect((await it.cli(['runs'])).stdout).toContain('two-');
    expect(it.status.server!.address).not.toBe(`127.0.0.1:${record.port}`);
    expect(bystander.signalCode).toBeNull();
  } finally {
    bystander.kill();
    squatter.close();
  }
});

test('the embedded server leaves when its state folder is removed', async () => {
  expect(await it.says('greet')).toBe('hello');
  rmSync(it.project.stateDir, { recursive: true, maxRetries: 10 });
  await until(() => it.commandLines().length === 0);
});
