import { execFile } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { project, REPO } from '../support/project.ts';

const TARGET = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-${process.platform === 'darwin' ? 'apple' : 'unknown'}`;

test('a service that has its own copy of the SDK embeds a worker and a client', async () => {
  const p = await project({ 'host.mjs': readFileSync(`${REPO}/test/service/host.mjs`, 'utf8') }, { worker: false });
  const filter = (path: string) => !/\/sdk-core|\/releases\//.test(path) || path.includes(`/releases/${TARGET}`);
  cpSync(`${REPO}/node_modules/@temporalio`, p.path('node_modules/@temporalio'), { recursive: true, filter });
  for (const name of readdirSync(`${REPO}/node_modules`).filter((each) => each !== '@temporalio'))
    symlinkSync(`${REPO}/node_modules/${name}`, p.path(`node_modules/${name}`));
  symlinkSync(REPO, p.path('node_modules/qanat'));
  const { stdout } = await promisify(execFile)(process.execPath, ['host.mjs'], { cwd: p.root, env: p.env });
  expect(stdout).toBe('42\nsetup\n42\n');
});
