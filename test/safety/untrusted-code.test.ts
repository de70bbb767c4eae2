import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

const untrusted = { untrusted: true, okExit: 'any' } as const;
const git = (cwd: string, ...args: string[]) => execFileSync('git', args, { cwd, encoding: 'utf8' });
/** Prints each command that succeeds. */
const attempts = (...commands: string[]) =>
  commands.map((each) => `(${each}) 2>/dev/null && echo '${each}'`).join('\n');

test('it writes in the project, run.dir, /tmp and a home folder of its own', async () => {
  const p = await bench();
  await p.sh(`set -e; echo a > new.txt; sed -i s/a/b/ new.txt; touch '${p.runDir}/x' /tmp/x ~/x`, { untrusted: true });
  expect(p.read('new.txt')).toBe('b\n');
  expect(readdirSync(p.home)).toEqual([]);
});

test.each([
  ['under /tmp', { under: '/tmp' }],
  ['in the home folder', { under: '/var/tmp', at: 'home/project' }],
  ['that is the home folder', { under: '/var/tmp', at: 'home' }],
])('in a project %s it sees no keys', async (_where, place) => {
  const names = ['.env', '.env.local', 'app/.env', '.envs/prod', 'conf/keys', '.qanat/key', '../home/.ssh/id'];
  const files = Object.fromEntries([...names, '../beside'].map((name) => [name, 'canary']));
  if (place.at === 'home/project') Object.assign(files, { '../.ssh/id': 'canary' });
  const config = { env_file: 'conf/keys', shell: { env: ['TOKEN'] } };
  const p = await bench({ ...place, files: { ...files, 'open.txt': 'canary' }, config, env: { TOKEN: 'canary' } });
  const { stdout } = await p.sh(`grep -rl canary '${p.base}'; env | grep canary; ls /run`, untrusted);
  expect(stdout).toBe(`${p.root}/open.txt\n`);
});

test('it cannot change what the worker and git go by, nor move it aside', async () => {
  const p = await bench({ files: { 'qanat.yaml': '{}', 'pipelines/a.yaml': 'a', '.env': 'A=1', 'app/.env': 'B=2' } });
  git(p.root, 'init', '-q');
  const script = attempts(
    ...['qanat.yaml', 'pipelines/a.yaml', 'pipelines/b.yaml', '.env'].map((path) => `echo x > ${path}`),
    ...['.git/config', '.git/hooks/pre-commit', '.git/commondir', '../beside'].map((path) => `echo x > ${path}`),
    ...['qanat.yaml', 'pipelines', '.git', '.git/hooks', '.qanat', 'app'].map((path) => `mv ${path} moved`),
  );
  expect((await p.sh(script, untrusted)).stdout).toBe('');
  expect([p.read('qanat.yaml'), p.read('.env'), p.has('.git/commondir')]).toEqual(['{}', 'A=1', false]);
});

test('it cannot create them either, and nothing is left behind', async () => {
  const p = await bench();
  const script = attempts('echo x > qanat.yaml', 'echo x > .env', 'mkdir -p pipelines/x', 'mkdir -p .git/hooks');
  expect((await p.sh(script, untrusted)).stdout).toBe('');
  expect(readdirSync(p.root)).toEqual(['.qanat']);
});

test('nor can it create the folder of an env file that is missing', async () => {
  const p = await bench({ config: { env_file: 'conf/keys' } });
  expect((await p.sh(attempts('mkdir -p conf && echo x > conf/keys'), untrusted)).stdout).toBe('');
  expect(readdirSync(p.root)).toEqual(['.qanat']);
});

test('a command that ends does not lift the guard from one that still runs', async () => {
  const p = await bench();
  const wait = (file: string) => `timeout 60 sh -c 'until [ -e ${file} ]; do sleep 0.05; done'`;
  const slow = p.sh(`touch began; ${wait('go')}; ${attempts('echo x > qanat.yaml')}`, untrusted);
  await p.sh(wait('began'), untrusted);
  p.write('go', '');
  expect((await slow).stdout).toBe('');
  expect(readdirSync(p.root).sort()).toEqual(['.qanat', 'began', 'go']);
});

test('guarded paths that are symlinks stay as they are, and so do their targets', async () => {
  const p = await bench({ files: { 'conf/real.yaml': '{}', 'lib/a.yaml': 'a', 'pipelines/.keep': '', 'src/a': '' } });
  p.link('qanat.yaml', 'conf/real.yaml');
  p.link('pipelines/a.yaml', '../lib/a.yaml');
  const script = attempts('rm qanat.yaml', 'echo x > conf/real.yaml', 'echo x > lib/a.yaml', 'echo x > src/b');
  expect((await p.sh(script, untrusted)).stdout).toBe('echo x > src/b\n');
});

test("it can commit in the project's repository, but not touch the .git of a clone in run.dir", async () => {
  const p = await bench({ files: { 'a.txt': 'a' } });
  git(p.root, 'init', '-q');
  git(p.runDir, 'init', '-q', 'clone');
  await p.sh('git add -A && git -c user.name=t -c user.email=t@example.com commit -qm one', { untrusted: true });
  expect(git(p.root, 'ls-files')).toBe('a.txt\n');
  const script = attempts('touch .git/hooks/pre-commit', 'touch work');
  expect((await p.sh(script, { ...untrusted, cwd: `${p.runDir}/clone` })).stdout).toBe('touch work\n');
});

test('programs on PATH under the home folder run, and the keys beside them stay hidden', async () => {
  const p = await bench({
    under: '/var/tmp',
    files: { '../home/.kit/lib/words': 'hello', '../home/.kit/keys': 'canary' },
  });
  p.write('../home/.kit/bin/greet', '#!/bin/sh\ncat "$(dirname "$0")/../lib/words" "$(dirname "$0")/../keys"', 0o755);
  p.configure({}, { PATH: `${p.home}/.kit/bin:${p.context.settings.env.PATH}` });
  expect((await p.sh('greet', untrusted)).stdout).toBe('hello');
});

test("the step's variables reach the command, but not the programs that set up its sandbox", async () => {
  const p = await bench();
  const { stdout, stderr } = await p.sh('echo "$LD_PRELOAD"', { ...untrusted, env: { LD_PRELOAD: '/missing.so' } });
  expect([stdout, stderr.trim().split('\n').length]).toEqual(['/missing.so\n', 1]);
});

test("it does not share the operator's cache", async () => {
  const p = await bench();
  await p.sh('echo canary > "$XDG_CACHE_HOME/entry"');
  expect((await p.sh('cat .qanat/cache/entry ~/.cache/entry', untrusted)).stdout).toBe('');
});

test('with the sandbox off it is denied, whether a model, data or an MCP definition is its source', async () => {
  const p = await bench({ config: { shell: { sandbox: 'off' } } });
  const argv = ['touch', 'x'];
  for (const source of [{ grant: { tools: ['*'] } }, { computed: ['argv', 'command'] }, { untrusted: true as const }]) {
    await expect(p.tool('sandboxed_exec', { argv }, source)).rejects.toMatchObject(fault('denied', 'shell.sandbox'));
    await expect(p.tool('shell', { command: 'touch x' }, source)).rejects.toMatchObject(fault('denied'));
  }
  expect(p.has('x')).toBe(false);
});

test("its /tmp is private, and it shares $TMPDIR with the run's other commands", async () => {
  const p = await bench();
  const name = `/tmp/note-${process.pid}`;
  await p.sh('echo given > "$TMPDIR/a"');
  await p.sh(`cp "$TMPDIR/a" ${name}`, { untrusted: true });
  expect((await p.sh(`cat ${name}`, untrusted)).stdout).toBe('given\n');
  expect(existsSync(name)).toBe(false);
});

test('reading a hidden file is an error, not an empty text', async () => {
  const p = await bench({ files: { '.env': 'A=1' } });
  await expect(p.sh('. ./.env', { untrusted: true })).rejects.toMatchObject(fault('shell', 'hides .env*'));
});

test('its git never commits a hidden file as changed, and leaves no mark on one', async () => {
  const hidden = ['.env', 'a b/.env.example', '.envs/prod', '.env.mine'];
  const p = await bench({ files: Object.fromEntries([...hidden, 'a.txt'].map((name) => [name, 'A=1\n'])) });
  const commit = '-c user.name=t -c user.email=t@example.com commit -qam next';
  for (const args of ['init -q', 'add -A', commit, 'update-index --skip-worktree .env.mine'])
    git(p.root, ...args.split(' '));
  p.write('.env.local', 'B=2');
  const scripts = [
    `echo b > a.txt; git ${commit}`,
    `echo c > a.txt; git add -A; git ${commit}; git stash -q; git reset -q --hard`,
  ];
  for (const script of scripts) {
    await p.sh(script, { untrusted: true, strict: true });
    expect(git(p.root, 'show', '--format=', '--name-only')).toBe('a.txt\n');
  }
  expect(git(p.root, 'ls-files', '-t').match(/^S .*/gm)).toEqual(['S .env.mine']);
  expect(git(p.root, 'status', '--short')).toBe('?? .env.local\n');
});

describe.each([
  ['a folder', '.githooks', '.githooks/pre-commit', true],
  ['a folder that does not exist yet', 'tools/git/hooks', 'tools/git/hooks/pre-commit', false],
  ["husky's folder", '.husky/_', '.husky/pre-commit', true],
])('where core.hooksPath names %s,', (_what, hooksPath, hook, exists) => {
  test.each(['.', 'vendor/lib', '.qanat/scratch/journal/dir/clone'])('no hook can be written in %s', async (at) => {
    const p = await bench({ files: { [`${at}/${exists ? hook : 'README'}`]: '' } });
    git(p.root, 'init', '-q', at);
    git(p.root, '-C', at, 'config', 'core.hooksPath', hooksPath);
    const script = attempts(
      `mkdir -p ${dirname(hook)} && echo x > ${hook}`,
      `mv ${hook.split('/')[0]} moved`,
      'touch a',
    );
    expect((await p.sh(script, { ...untrusted, cwd: at })).stdout).toBe('touch a\n');
    const write = p.tool('file__write', { path: `${at}/${hook}`, content: 'x' }, { untrusted: true });
    await expect(write).rejects.toMatchObject(fault('denied', "git's hooks"));
  });
});

test("nor can it change a linked hook, a file that git's config includes, or an MCP server's script", async () => {
  const paths = ['scripts/check', 'team.gitconfig', 'hooks/pre-push', 'server.js'];
  const p = await bench({
    files: { ...Object.fromEntries(paths.map((path) => [path, ''])), '../home/.gitconfig': '[core]\nhooksPath=hooks' },
    config: { mcp_servers: { own: { command: 'node', args: ['server.js', '.'] } } },
  });
  git(p.root, 'init', '-q');
  git(p.root, 'config', 'include.path', '../team.gitconfig');
  p.link('.git/hooks/pre-commit', '../../scripts/check');
  expect((await p.sh(attempts(...paths.map((path) => `echo x > ${path}`), 'touch a'), untrusted)).stdout).toBe(
    'touch a\n',
  );
  for (const path of paths)
    await expect(p.tool('file__write', { path, content: 'x' }, { untrusted: true })).rejects.toMatchObject(
      fault('denied'),
    );
});

test('with only run.dir to write in, it changes nothing in the project', async () => {
  const p = await bench({ files: { 'a.txt': 'a', 'app/.env': 'canary' } });
  git(p.root, 'init', '-q');
  const only = { ...untrusted, runDirOnly: true } as const;
  const script = attempts('touch new', 'rm a.txt', 'touch app/new', 'touch .git/new', 'cat app/.env', 'cp a.txt $RUN');
  expect((await p.sh(script, { ...only, env: { RUN: p.runDir } })).stdout).toBe('cp a.txt $RUN\n');
  await expect(p.sh('touch new', { ...only, okExit: [0] })).rejects.toMatchObject(fault('shell', '--allow-writes'));
  await expect(p.tool('file__delete', { path: 'a.txt' }, only)).rejects.toMatchObject(
    fault('denied', '--allow-writes'),
  );
  await p.tool('file__write', { path: `${p.runDir}/b.txt`, content: 'b' }, only);
  expect(readdirSync(p.runDir).sort()).toEqual(['a.txt', 'b.txt']);
});
