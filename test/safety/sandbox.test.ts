import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { sandboxWarning } from '../../src/activities/sandbox/confine.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';
import { httpServer } from '../support/http-server.ts';

afterAll(removeBenches);

const fetchScript = (url: string) => `node -e 'fetch("${url}").then((r) => r.text()).then(console.log)'`;

describe.each([
  ['under /tmp', { under: '/tmp' }],
  ['in the home folder', { under: '/var/tmp', at: 'home/code/project' }],
])("an operator's command, in a project %s,", (_where, place) => {
  test('writes in the project and in run.dir, and nowhere else', async () => {
    const p = await bench(place);
    await p.sh(`echo a > made.txt; echo b > '${p.runDir}/b.txt'`);
    expect([p.read('made.txt'), readFileSync(join(p.runDir, 'b.txt'), 'utf8')]).toEqual(['a\n', 'b\n']);
    for (const path of ['../beside.txt', '$HOME/dotfile'])
      await expect(p.sh(`echo x > ${path}`)).rejects.toMatchObject(fault('shell', 'shell.writable'));
    expect([p.has('../beside.txt'), existsSync(join(p.home, 'dotfile'))]).toEqual([false, false]);
  });

  test('sees nothing of .qanat/ or of the env file', async () => {
    const p = await bench({ ...place, files: { '.qanat/key': 'canary', '.env': 'TOKEN=canary' } });
    expect((await p.sh('grep -r canary . ; find . -name key', { okExit: 'any' })).stdout).toBe('');
  });

  test('writes where shell.writable allows', async () => {
    const p = await bench({ ...place, config: { shell: { writable: ['~/out'] } } });
    mkdirSync(join(p.home, 'out'));
    await p.sh('echo x > ~/out/file');
    expect(readFileSync(join(p.home, 'out/file'), 'utf8')).toBe('x\n');
  });
});

test('/tmp lasts between the steps of a run, and no one else sees it', async () => {
  const [p, other] = [await bench(), await bench()];
  const name = `/tmp/note-${process.pid}`;
  await p.sh(`echo kept > ${name}`);
  expect((await p.sh(`cat ${name}`)).stdout).toBe('kept\n');
  await expect(other.sh(`cat ${name}`)).rejects.toMatchObject(fault('shell', 'private to the run'));
  expect(existsSync(name)).toBe(false);
});

test('a folder named .env is no env file, and stays in sight', async () => {
  expect((await (await bench({ files: { '.env/bin/python': '' } })).sh('ls .env/bin')).stdout).toBe('python\n');
});

test('a command has no capabilities and sees no other process', async () => {
  const { stdout } = await (await bench()).sh('grep CapEff /proc/self/status; ls -d /proc/[0-9]* | wc -l');
  expect(stdout).toMatch(/^CapEff:\s0+\n[1-5]\n$/);
});

test('a child in the background outlives its step', async () => {
  const p = await bench();
  await p.sh(`timeout 60 sh -c 'until [ -e go ]; do sleep 0.05; done; echo alive > done' >/dev/null 2>&1 &`);
  const { stdout } = await p.sh(`touch go; timeout 60 sh -c 'until [ -s done ]; do sleep 0.05; done'; cat done`);
  expect(stdout).toBe('alive\n');
});

test('git and npm work, and what is in run.dir is not committed', async () => {
  const p = await bench({ files: { 'package.json': '{"name":"p","version":"1.0.0"}' } });
  const script = `echo x > '${p.runDir}/scratch'; npm i --offline --no-audit >&2; npm ci --offline --no-audit >&2
    git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm first; git ls-files`;
  expect((await p.sh(script, { strict: true })).stdout).toBe('package-lock.json\npackage.json\n');
  expect(p.has('.qanat/cache/npm')).toBe(true);
});

test('the network is there unless shell.network is false, which the error then names', async () => {
  const server = await httpServer((_request, response) => response.end('hello'));
  const p = await bench();
  try {
    expect((await p.sh(fetchScript(server.url))).stdout).toBe('hello\n');
    p.configure({ shell: { network: false } });
    await expect(p.sh(fetchScript(server.url))).rejects.toMatchObject(fault('shell', 'shell.network'));
    p.configure({});
    await expect(p.sh(fetchScript(server.url), { untrusted: true })).rejects.toMatchObject(fault('shell', 'untrusted'));
    expect(server.requests).toHaveLength(1);
  } finally {
    await server.close();
  }
});

test.each(['auto', 'off'])(
  'with sandbox: %s a command gets only the basic environment and shell.env',
  async (sandbox) => {
    const p = await bench({ config: { shell: { sandbox, env: ['GIVEN'] } }, env: { GIVEN: 'yes', KEPT_BACK: 'no' } });
    const { stdout } = await p.sh('echo "$GIVEN-$KEPT_BACK-$OWN-$QANAT_IDEMPOTENCY_KEY"', { env: { OWN: 'own' } });
    expect(stdout).toBe('yes--own-key-1\n');
  },
);

describe('where bubblewrap does not work', () => {
  async function broken(sandbox: string) {
    const p = await bench({ config: { shell: { sandbox } } });
    p.write('../bin/bwrap', '#!/bin/sh\necho "no namespaces" >&2; exit 1\n', 0o755);
    p.configure({ shell: { sandbox } }, { PATH: `${p.base}/bin:/usr/bin:/bin` });
    return p;
  }

  test("auto runs the operator's commands, with a warning, and denies untrusted code", async () => {
    const p = await broken('auto');
    expect(await sandboxWarning(p.context.settings, p.root)).toContain('no namespaces');
    expect((await p.sh('echo ran')).stdout).toBe('ran\n');
    await expect(p.sh('touch x', { untrusted: true })).rejects.toMatchObject(fault('denied', 'only in a sandbox'));
  });

  test('required is a set-up fault', async () => {
    await expect((await broken('required')).sh('true')).rejects.toMatchObject(fault('setup', 'no namespaces'));
  });
});

test('a sandbox that fails to start is not taken for an exit code of the command', async () => {
  const p = await bench();
  await expect(p.sh('true', { strict: true, env: { PATH: '/nowhere' }, okExit: [0, 1] })).rejects.toMatchObject(
    fault('setup', 'bash'),
  );
});
