import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { confine, sandboxWarning } from '../../src/activities/sandbox/confine.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';
import { httpServer } from '../support/http-server.ts';

afterAll(removeBenches);

const fetchScript = (url: string) => `node -e 'fetch("${url}").then((r) => r.text()).then(console.log)'`;

describe.each([
  ['beside the home folder', { under: '/var/tmp' }],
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

  test('is refused the key, the server and the values in .qanat/', async () => {
    const names = ['.qanat/key', '.qanat/server/db', '.qanat/values/a', '.qanat/daemon/socket'];
    const p = await bench({ ...place, files: Object.fromEntries(names.map((name) => [name, 'canary'])) });
    for (const script of [...names.map((name) => `cat ${name}`), 'ls .qanat/server/', 'echo x > .qanat/new'])
      await expect(p.sh(script)).rejects.toMatchObject(fault('shell', 'out of .qanat/'));
  });

  test('can walk the project without an error, and meets no journal or cache', async () => {
    const names = ['.qanat/key', '.qanat/journal/a/plan', '.qanat/cache/entry', 'mine.txt'];
    const p = await bench({ ...place, files: Object.fromEntries(names.map((name) => [name, 'canary'])) });
    const script = 'grep -rl canary .; find . -name plan; tar cf - . | tar xOf - | grep -o canary';
    expect((await p.sh(script, { strict: true })).stdout).toBe('./mine.txt\ncanary\n');
    await expect(p.sh('rm -rf .qanat')).rejects.toMatchObject(fault('shell', 'out of .qanat/'));
    expect(names.map(p.has)).toEqual([true, true, true, true]);
  });

  test('reads, packs and commits the real env file', async () => {
    const p = await bench({ ...place, files: { '.env': 'A=real\n' } });
    const script = `. ./.env; echo $A; tar cf - .env | tar xOf -
      git init -q; git add -A; git -c user.name=t -c user.email=t@example.com commit -qm first; git show HEAD:.env`;
    expect((await p.sh(script, { strict: true })).stdout).toBe('real\nA=real\nA=real\n');
  });

  test('is told of shell.writable, also by a program that does not say why it could not write', async () => {
    const p = await bench(place);
    execFileSync('git', ['init', '-q', '--bare', join(p.base, 'remote.git')]);
    await p.sh('git init -q; git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first');
    const push = p.sh('git push "$TO" HEAD', { env: { TO: join(p.base, 'remote.git') } });
    await expect(push).rejects.toMatchObject(fault('shell', 'shell.writable'));
    await expect(p.sh('touch ~/x 2>/dev/null')).rejects.toMatchObject(fault('shell', 'shell.writable'));
  });

  test('writes where shell.writable allows', async () => {
    const p = await bench({ ...place, config: { shell: { writable: ['~/out'] } } });
    mkdirSync(join(p.home, 'out'));
    await p.sh('echo x > ~/out/file');
    expect(readFileSync(join(p.home, 'out/file'), 'utf8')).toBe('x\n');
  });
});

test.each(['/tmp', '/dev/shm'])('%s is the real one', async (folder) => {
  const p = await bench({ under: '/var/tmp', files: { 'data.csv': 'only copy' } });
  const shared = (await bench({ under: folder })).base;
  await p.sh(`mv data.csv '${shared}'`);
  expect(readFileSync(join(shared, 'data.csv'), 'utf8')).toBe('only copy');
});

test.each(['auto', 'off'])("with sandbox: %s, $TMPDIR is the run's own and lasts between steps", async (sandbox) => {
  const p = await bench({ config: { shell: { sandbox } }, env: { TMPDIR: '/tmp' } });
  await p.sh('echo kept > "$TMPDIR/note"');
  expect((await p.sh('cat "$TMPDIR/note"')).stdout).toBe('kept\n');
  expect(readFileSync(join(p.runDir, '../tmp/note'), 'utf8')).toBe('kept\n');
});

test('a copy of the project into $TMPDIR fails with the reason', async () => {
  await expect((await bench()).sh('cp -r . "$TMPDIR/copy"')).rejects.toMatchObject(
    fault('shell', 'inside the project'),
  );
});

test('all runs share one sandbox', async () => {
  const p = await bench();
  const sandboxOf = async (run: string) => {
    const runDir = join(p.root, '.qanat/scratch', run, 'dir');
    return (await confine(['true'], { ...p.context, runDir, cwd: runDir, untrusted: false })).sandbox;
  };
  const first = await sandboxOf('a');
  expect(first?.at(-1)).toBe('--');
  expect(await sandboxOf('b')).toEqual(first);
});

test('a folder named .env is no env file, and stays in sight', async () => {
  expect((await (await bench({ files: { '.env/bin/python': '' } })).sh('ls .env/bin')).stdout).toBe('python\n');
});

test('a command has no capabilities', async () => {
  expect((await (await bench()).sh('grep CapEff /proc/self/status')).stdout).toMatch(/^CapEff:\s0+\n$/);
});

test('process ids are real, so one step can end what another has started', async () => {
  const p = await bench();
  const pid = Number((await p.sh('sleep 60 >/dev/null 2>&1 & echo $!')).stdout);
  const commandLine = `tr -d '\\0' < /proc/${pid}/cmdline`;
  await p.sh(`until [ "$(${commandLine})" = sleep60 ]; do sleep 0.05; done`);
  expect(readFileSync(`/proc/${pid}/comm`, 'utf8')).toBe('sleep\n');
  await p.sh(`kill ${pid} && while [ -n "$(${commandLine})" ]; do sleep 0.05; done`);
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
  async function broken(sandbox: string, words = 'no namespaces') {
    const p = await bench({ config: { shell: { sandbox } } });
    p.write('../bin/bwrap', `#!/bin/sh\necho "${words}" >&2; exit 1\n`, 0o755);
    p.configure({ shell: { sandbox } }, { PATH: `${p.base}/bin:/usr/bin:/bin` });
    return p;
  }

  test("auto runs the operator's commands, with a warning, and denies untrusted code", async () => {
    const p = await broken('auto');
    expect(await sandboxWarning(p.context.settings, p.root)).toContain('no namespaces');
    expect((await p.sh('echo ran')).stdout).toBe('ran\n');
    await expect(p.sh('touch x', { untrusted: true })).rejects.toMatchObject(fault('denied', 'only in a sandbox'));
  });

  test.each([
    'bwrap: setting up uid map: Permission denied',
    'bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted',
  ])('after "%s", the warning has the commands for AppArmor', async (words) => {
    const p = await broken('auto', words);
    expect(await sandboxWarning(p.context.settings, p.root)).toContain('sudo apparmor_parser -r');
  });

  test('required is a set-up fault', async () => {
    await expect((await broken('required')).sh('true')).rejects.toMatchObject(fault('setup', 'no namespaces'));
  });
});

test('a sandbox that fails to start is not taken for an exit code of the command', async () => {
  const p = await bench();
  p.write('../bin/bwrap', '#!/bin/sh\ncase "$*" in *--chdir*) echo "bwrap: no mount" >&2; exit 1; esac\n', 0o755);
  p.configure({}, { PATH: `${p.base}/bin:/usr/bin:/bin` });
  await expect(p.sh('true', { untrusted: true, okExit: [0, 1] })).rejects.toMatchObject(fault('setup', 'no mount'));
});
