import { spawn } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { findBubblewrap } from '../../dist/system/programs/find.js';
import { CLI, pipeline, project, until } from '../support/project.ts';

test('a full disk gives a clear error, and a retry goes on from what was recorded', async () => {
  const p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' }, { worker: false });
  // The worker alone sees a state folder of 4 MiB.
  mkdirSync(p.path('.qanat'), { recursive: true });
  const small = ['--dev-bind', '/', '/', '--size', String(4 << 20), '--tmpfs', p.path('.qanat'), '--die-with-parent'];
  const worker = spawn((await findBubblewrap(process.env))!, [...small, process.execPath, CLI, 'worker'], {
    cwd: p.root,
    env: p.env,
    stdio: 'ignore',
  });
  try {
    // The filler goes once the test says so.
    const fill =
      'echo filled >> log; (until [ -e room ]; do sleep 0.05; done; rm .qanat/filler; touch freed) >/dev/null 2>&1 &';
    const { data } = await p.run(
      pipeline(`  - shell: {command: "${fill} (until [ -e fill ]; do sleep 0.05; done; cat /dev/zero > .qanat/filler; touch full) >/dev/null 2>&1 &"}
  - tool: {name: file__write, args: {path: fill, content: ""}}
  - shell: {command: "until [ -e full ]; do sleep 0.05; done; seq 1000", idempotent: true}
  - shell: {command: echo last >> log}`),
    );
    expect(data.error).toMatchObject({ kind: 'setup', message: expect.stringMatching(/disk .* is full/) });
    p.write({ room: '' });
    await until(() => p.has('freed'));
    expect((await (await p.qanat.retry(data.run_id)).result()).status).toBe('ok');
    expect(p.lines('log')).toEqual(['filled', 'last']);
  } finally {
    worker.kill('SIGKILL');
  }
});
