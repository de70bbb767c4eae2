import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { findProject } from '../../src/project/project.ts';
import { openState } from '../../src/project/state.ts';
import { tryLock } from '../../src/system/lock.ts';
import { scratchFolder } from '../support/folders.ts';

const script = (module: string, body: string) => [
  '-e',
  `import(${JSON.stringify(resolve('dist', module))}).then(${body})`,
];

test('the state folder is private and ignores itself in git', () => {
  const project = findProject(scratchFolder({ '.qanat/left-open': '' }));
  openState(project);
  expect(statSync(project.stateDir).mode & 0o777).toBe(0o700);
  const git = (...args: string[]) => execFileSync('git', args, { cwd: project.root, encoding: 'utf8' });
  git('init', '--quiet');
  expect(git('status', '--porcelain')).toBe('');
});

test('processes that open a new project at once agree on its workspace, and another project has another', async () => {
  const project = findProject(scratchFolder());
  const args = script(
    'project/state.js',
    '(state) => console.log(state.openState({ stateDir: process.argv[1] }).workspace)',
  );
  const runs = await Promise.all(
    [1, 2, 3, 4].map(() => promisify(execFile)(process.execPath, [...args, project.stateDir])),
  );
  const { workspace } = openState(project);
  expect(runs.map(({ stdout }) => stdout.trim())).toEqual(Array(4).fill(workspace));
  expect(openState(findProject(scratchFolder())).workspace).not.toBe(workspace);
});

test('a state folder of a newer format is refused', () => {
  expect(() => openState(findProject(scratchFolder({ '.qanat/format': '3\n' })))).toThrow(/format "3".*Upgrade/);
});

test('a file in the place of the state folder is a set-up error', () => {
  expect(() => openState(findProject(scratchFolder({ '.qanat': '' })))).toThrow(/Cannot keep state in/);
});

test('a lock dies with its holder, and then exactly one of many takes it, however deep it lies', async () => {
  const folder = join(scratchFolder(), 'deep'.repeat(40));
  const args = script(
    'system/lock.js',
    '(lock) => lock.tryLock(process.argv[1], () => {}).then(() => console.log("held"))',
  );
  const holder = spawn(process.execPath, [...args, folder]);
  const take = () => tryLock(folder, (socket) => socket.destroy());
  await once(holder.stdout, 'data');
  const whileHeld = await take();
  holder.kill('SIGKILL');
  await once(holder, 'exit');

  const winners = (await Promise.all(Array.from({ length: 10 }, take))).filter(Boolean);
  for (const lock of [whileHeld, ...winners]) lock?.close();
  expect([whileHeld, winners.length]).toEqual([undefined, 1]);
});
