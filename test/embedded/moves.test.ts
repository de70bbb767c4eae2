import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { copiedFrom, withCurrentPaths } from '../../src/project/location.ts';
import { findProject } from '../../src/project/project.ts';
import { openState } from '../../src/project/state.ts';
import { scratchFolder } from '../support/folders.ts';
import { pipeline, until } from '../support/project.ts';
import { EmbeddedProject, shell, WAIT_FOR_GO } from './embedded-project.ts';

const copy = (from: string, to: string) => execFileSync('cp', ['-a', `${from}/.`, to]);
const FILES = {
  ...shell('greet', 'echo hello'),
  'pay.yaml': pipeline(`
  - shell: {command: !expr "'echo kept > ' + run.dir + '/note'"}
  - shell: {command: "${WAIT_FOR_GO}"}
  - shell: {command: !expr "'echo paid >> effects; cat ' + run.dir + '/note'"}`),
};

describe('a state folder in another place', () => {
  function opened() {
    const top = scratchFolder({ 'first/qanat.yaml': '' });
    const [first, second] = [join(top, 'first'), join(top, 'second')];
    const open = (root: string) => [openState(findProject(root)).workspace, copiedFrom(findProject(root))];
    return { first, second, open, workspace: open(first)[0] };
  }

  test('is a copy while the original is there, and gets its own workspace', () => {
    const { first, second, open, workspace } = opened();
    copy(first, second);
    const [own, original] = open(second);
    expect([own === workspace, original]).toEqual([false, first]);
    expect([open(second)[0], open(first)]).toEqual([own, [workspace, undefined]]);
  });

  test('is a copy too if release 0.1.0 left a run open in it', () => {
    const { first, second, open } = opened();
    rmSync(join(first, '.qanat/paths.json'));
    mkdirSync(join(first, '.qanat/journal/run'), { recursive: true });
    const admission = { dir: join(first, '.qanat/scratch/run/dir') };
    writeFileSync(join(first, '.qanat/journal/run/admission'), JSON.stringify(admission));
    copy(first, second);
    expect([open(second)[1], open(first)[1]]).toEqual([first, undefined]);
  });

  test('is no copy if it was moved, also to another disk, and a new project has its old place', () => {
    const { first, second, open, workspace } = opened();
    copy(first, second);
    rmSync(join(first, '.qanat'), { recursive: true });
    open(first);
    expect(open(second)).toEqual([workspace, undefined]);
  });

  test.each([
    ['a copy if its server was running', { server: { pid: 1 } }, true, 'laptop:/there'],
    ['no copy if its server had been stopped', {}, true, undefined],
    ['no copy if it is the same folder, in a new container', { server: { pid: 1 } }, false, undefined],
  ])('from another machine, it is %s', (_title, marks, isNewFolder, original) => {
    const { first, open, workspace } = opened();
    const folder = statSync(join(first, '.qanat')).ino + Number(isNewFolder);
    const record = { ...marks, folder, host: 'laptop', startedIn: '/there' };
    writeFileSync(join(first, '.qanat/server.json'), JSON.stringify(record));
    const [own, found] = open(first);
    expect([own === workspace, found, open(first)[0]]).toEqual([original === undefined, original, own]);
  });

  test('is no copy if it is a backup that was restored, and then the folder that it replaced is one', () => {
    const { first, second, open, workspace } = opened();
    renameSync(first, second);
    copy(second, first);
    expect([open(first), open(second)[1]]).toEqual([[workspace, undefined], first]);
  });

  test('gets the paths into an earlier scratch folder, whatever the folders are called', () => {
    const name = fc.string({ unit: fc.constantFrom(...'ab .$&"\\(*é'), maxLength: 5 }).map((text) => `p${text}`);
    const property = fc.property(name, name, (before, after) => {
      const top = scratchFolder();
      const [from, to] = [join(top, before), join(top, 'deeper', after)];
      for (const folder of [from, join(top, 'deeper')]) mkdirSync(folder);
      openState(findProject(from));
      renameSync(from, to);
      const project = findProject(to);
      openState(project);
      const [old, now] = [from, to].map((root) => `${root}/.qanat/scratch/run/dir`);
      expect(withCurrentPaths([`cat ${old}/a`, now, from], project)).toEqual([`cat ${now}/a`, now, from]);
    });
    fc.assert(property, { seed: 1, numRuns: 20 });
  });
});

test('a run that is open when its project is copied goes on in the original only', async () => {
  const [first, second] = [new EmbeddedProject(FILES), new EmbeddedProject({})];
  await first.cli(['run', 'greet', '--id', 'closed']);
  await first.cli(['run', 'pay.yaml', '--id', 'open', '--detach']);
  await until(() => first.has('effects'));
  await first.cli(['down']);
  copy(first.root, second.root);
  for (const each of [first, second]) each.write({ go: '' });

  const ended = await second.cli(['attach', 'open']);
  expect(ended.stderr).toContain(`This project is a copy of ${first.root}`);
  expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining('goes on only there') });
  expect(await second.cli(['attach', 'closed'])).toMatchObject({ stdout: 'hello\n' });
  expect(await second.says('greet')).toBe('hello');
  expect(await first.cli(['attach', 'open'])).toMatchObject({ code: 0, stdout: 'kept\n' });
  expect([first.lines('effects'), second.lines('effects')]).toEqual([['started', 'paid'], ['started']]);
});

test('a run, its run.dir and its attached client go on when the project is renamed during a command', async () => {
  const [before, after] = [new EmbeddedProject(FILES), new EmbeddedProject({})];
  const attached = before.cli(['run', 'pay.yaml']);
  await until(() => before.has('effects'));
  rmSync(after.root, { recursive: true });
  renameSync(before.root, after.root);
  after.write({ go: '' });
  expect(await attached).toMatchObject({ code: 0, stdout: 'kept\n' });
  expect(after.lines('effects')).toEqual(['started', 'paid']);
  expect(existsSync(before.root)).toBe(false);
});

test('a client whose state folder is deleted stops waiting', async () => {
  const it = new EmbeddedProject({ 'ask.yaml': pipeline('  - ask: {prompt: "Go on?"}') });
  const attached = it.spawnCli(['run', 'ask.yaml']);
  await until(() => attached.output.stderr.includes('Go on?'));
  rmSync(it.project.stateDir, { recursive: true, maxRetries: 10 });
  expect(await attached.finished).toMatchObject({ code: 3, stderr: expect.stringContaining('was deleted') });
});

describe('git', () => {
  const git = (cwd: string, ...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.com', ...args], { cwd, encoding: 'utf8' });

  test.each(['.', 'deep/er', 'linked'])('neither cleans, shows nor adds a state folder in %s', (place) => {
    const top = scratchFolder({ 'main/qanat.yaml': '', 'main/deep/er/qanat.yaml': '' });
    const main = join(top, 'main');
    // The state folder is older than the repository, as is that of a project from an earlier release.
    openState(findProject(main));
    git(main, 'init', '--quiet');
    appendFileSync(join(main, '.git/info/exclude'), 'no-final-newline');
    git(main, 'add', '--all');
    git(main, 'commit', '--quiet', '--message', 'first');
    git(main, 'worktree', 'add', '--quiet', '../linked');
    const project = findProject(place === 'linked' ? join(top, place) : join(main, place));
    const { workspace } = openState(project);

    for (const flags of ['-xfd', '-Xfd']) git(project.root, 'clean', flags);
    git(project.root, 'add', '--all');
    expect(git(project.root, 'status', '--porcelain')).toBe('');
    expect(openState(project).workspace).toBe(workspace);
    expect(spawnSync('git', ['add', '.'], { cwd: project.stateDir }).status).not.toBe(0);
  });
});
