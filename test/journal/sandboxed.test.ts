// Supervisors inside a sandbox, which shows them only the folders that they need.
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import type { Command } from '../../src/activities/effects/work.ts';
import { Journal } from '../../src/activities/journal/journal.ts';
import { once } from '../../src/activities/journal/once.ts';
import { Liveness } from '../../src/activities/process/liveness.ts';
import { supervisorFolders } from '../../src/activities/process/supervisor.ts';
import { SupervisorPool } from '../../src/activities/process/supervisor-pool.ts';
import type { RunContext } from '../../src/protocol/effects.ts';
import { findBubblewrap } from '../../src/system/programs/find.ts';
import { scratchFolder } from '../support/folders.ts';

const cleanUps: (() => void)[] = [];
afterEach(() => {
  for (const cleanUp of cleanUps.splice(0)) cleanUp();
});

async function sandboxed() {
  const root = scratchFolder({ 'work/file': 'old' });
  const [stateDir, work] = [join(root, 'state'), join(root, 'work')];
  await Journal.open(stateDir, 'journal', { id: 'run', server: 'none' });
  const journal = Journal.of(stateDir, 'journal');
  const liveness = new Liveness(stateDir);
  const pool = new SupervisorPool(liveness);
  cleanUps.push(() => {
    pool.empty();
    liveness.close();
  });
  const writable = [work, ...supervisorFolders(stateDir)].flatMap((folder) => ['--bind', folder, folder]);
  const bwrap = (await findBubblewrap(process.env))!;
  const sandbox = [bwrap, '--ro-bind', '/', '/', '--dev', '/dev', '--tmpfs', stateDir, ...writable, '--'];
  let count = 0;

  async function sh(script: string, more: Partial<Command> = {}, stdinFile?: string): Promise<any> {
    const name = `effect${count++}`;
    const command = {
      argv: ['/bin/sh', '-c', script],
      env: {},
      cwd: work,
      stdin: '',
      timeoutMs: 60_000,
      sandbox,
      ...more,
    };
    const attempt = await once({
      ...{ journal, liveness, pool, name, stdinFile, secrets: [], abort: new AbortController() },
      run: { journal: 'journal' } as RunContext,
      subject: { key: name, step: name, type: 'shell', print: '' },
      work: { repeat: 'never', command, finish: (result) => ({ result }) },
    });
    attempt.recorded?.();
    return attempt;
  }
  return { sh, work, journal, liveness, sandbox, stdout: async (script: string) => (await sh(script)).result.stdout };
}

test('commands share a supervisor only with those of the same sandbox', async () => {
  const { sh, stdout, journal } = await sandboxed();
  const look = `echo $PPID; ls ${journal.dir}`;
  const inside = await stdout(look);
  expect(inside).toMatch(/^\d+\n$/);
  expect((await sh(look, { sandbox: undefined })).result.stdout).toMatch(/^\d+\nlog\n/);
  expect(await stdout(look)).toBe(inside);
});

test('a command reads a large stdin from the journal, which it cannot see', async () => {
  const { sh, journal } = await sandboxed();
  for (const text of ['first', 'second']) {
    journal.put(text, text);
    expect((await sh('cat', {}, journal.path(text))).result.stdout).toBe(text);
  }
});

test.each([
  ['moved away', (work: string) => renameSync(work, `${work}.old`)],
  ['removed', (work: string) => rmSync(work, { recursive: true })],
])('a folder that was %s and made again is the one that the next command uses', async (_, replace) => {
  const { stdout, work } = await sandboxed();
  expect(await stdout('cat file')).toBe('old');
  replace(work);
  mkdirSync(work);
  writeFileSync(join(work, 'file'), 'new');
  expect(await stdout('cat file; echo written > out')).toBe('new');
  expect(readFileSync(join(work, 'out'), 'utf8')).toBe('written\n');
});

test('a sandbox that cannot start gives `setup` with its reason, and leaves nothing behind', async () => {
  const { sh, sandbox, liveness, work } = await sandboxed();
  const missing = join(work, 'missing');
  const broken = { 'bwrap: .*missing': sandbox.toSpliced(1, 0, '--bind', missing, missing), ENOENT: [missing] };
  for (const [reason, prefix] of Object.entries(broken)) {
    const { error } = await sh('touch ran', { sandbox: prefix });
    expect(error).toMatchObject({ kind: 'setup', message: expect.stringMatching(`its sandbox failed: .*${reason}`) });
  }
  expect([readdirSync(work), readdirSync(liveness.folder)]).toEqual([['file'], [liveness.id]]);
});
