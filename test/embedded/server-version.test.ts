import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { findBubblewrap, findTemporal } from '../../src/system/programs/find.ts';
import { scratchFolder } from '../support/folders.ts';
import { CLI } from '../support/project.ts';
import { EmbeddedProject, shell } from './embedded-project.ts';

const it = new EmbeddedProject(shell('greet', 'echo hello'));
const newer = '#!/bin/sh\n[ "$1" = --version ] && echo "temporal version 9.0.0 (Server 9.9.0, UI 9.0.0)"';
const program = (text: string) => `${scratchFolder({ temporal: text })}:${process.env.PATH}`;

async function expectBothToSay(message: RegExp, env = {}): Promise<void> {
  expect(await it.cli(['run', 'greet'], { env })).toMatchObject({ code: 3, stderr: expect.stringMatching(message) });
  expect(await it.cli(['doctor'], { env })).toMatchObject({ code: 3, stdout: expect.stringMatching(message) });
}

test("a project keeps to its database's version when another comes first on PATH, or says that it cannot", async () => {
  await it.says('greet');
  await it.cli(['down']);
  const cached = `#!/bin/sh\nexec '${await findTemporal(process.env)}' "$@"`;
  const cacheWith = (text: string) => scratchFolder({ 'qanat/programs/temporal/bin/temporal': text });
  const env = { PATH: program(newer), QANAT_TEMPORAL_BIN: '' };
  await expectBothToSay(/is Temporal Server 9\.9, and the database .* is that of version 1\.\d+/, {
    ...env,
    XDG_CACHE_HOME: cacheWith(newer),
  });
  const bubblewrap = (await findBubblewrap(process.env))?.replace(/\/bwrap$/, ':') ?? '';
  expect(await it.says('greet', { ...env, PATH: bubblewrap + env.PATH, XDG_CACHE_HOME: cacheWith(cached) })).toBe(
    'hello',
  );
  await it.cli(['down']);
});

test('a database that lacks a table of this version is named as the cause', async () => {
  // SQLite keeps its schema as text, so this renames the table.
  for (const file of ['temporal.db', 'temporal.db-wal'].map((name) => `.qanat/server/${name}`).filter(it.has)) {
    const bytes = readFileSync(it.path(file), 'latin1');
    writeFileSync(it.path(file), bytes.replaceAll('task_queues_v2', 'task_queues_v0'), 'latin1');
  }
  await expectBothToSay(/cannot use the database .*no such table: task_queues_v2.*QANAT_TEMPORAL_BIN/);
});

(process.platform === 'linux' ? test : test.skip)('on a full disk, run and down give a setup error', async () => {
  const root = scratchFolder();
  const script = `cd "$0"; : > qanat.yaml; echo "$3" > p.yaml; q() { "$1" "$2" $3 --json; }
    q "$1" "$2" up > /dev/null; cat /dev/zero > filler 2> /dev/null; q "$1" "$2" down
    cat /dev/zero >> filler 2> /dev/null; q "$1" "$2" "run p.yaml"
    rm -r .qanat/*; cat /dev/zero >> filler 2> /dev/null; q "$1" "$2" "run p.yaml"`;
  const small = ['--dev-bind', '/', '/', '--size', String(16 << 20), '--tmpfs', root];
  const args = ['sh', '-c', script, root, process.execPath, CLI, it.read('pipelines/greet.yaml')];
  const { stdout } = spawnSync((await findBubblewrap(process.env))!, [...small, ...args], { env: it.env });
  const full = { kind: 'setup', message: expect.stringMatching(/^The disk that holds .* is full/) };
  const replies = String(stdout).trim().split('\n');
  expect(replies.map((line) => JSON.parse(line).data.error)).toEqual([full, full, full]);
});
