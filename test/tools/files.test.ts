import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { afterAll, expect, test } from '@jest/globals';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

const byModel = { grant: { tools: ['*'] } };

test('a file is written, edited, read and deleted under either name, and each change is reported', async () => {
  const p = await bench();
  const path = 'new/é.txt';
  expect(await p.call('write_file', { path, content: 'é $& é\n' })).toEqual({
    result: { path, bytes_written: 9 },
    files: [path],
  });
  const edit = { path, old_string: 'é', new_string: '$&' };
  await expect(p.tool('file__edit', edit)).rejects.toMatchObject(fault('tool', '2 times'));
  expect(await p.tool('edit_file', { ...edit, replace_all: true })).toEqual({ path, replacements: 2 });
  await expect(p.tool('edit_file', edit)).rejects.toMatchObject(fault('tool', 'does not occur'));
  expect(await p.tool('file__read', { path })).toMatchObject({ path, content: '$& $& $&\n' });
  expect(await p.call('delete_file', { path })).toEqual({ result: { path, deleted: true }, files: [path] });
  expect(await p.tool('file__delete', { path })).toEqual({ path, deleted: false });
  expect(readdirSync(`${p.root}/new`)).toEqual([]);
});

test('an edit keeps the mode, the byte order mark and the line endings', async () => {
  const p = await bench();
  p.write('run.sh', '\uFEFFa\r\nb\r\n', 0o750);
  await p.tool('edit_file', { path: 'run.sh', old_string: 'a\nb', new_string: 'c\nd' });
  expect([p.read('run.sh'), statSync(`${p.root}/run.sh`).mode & 0o777]).toEqual(['\uFEFFc\r\nd\r\n', 0o750]);
  expect((await p.tool('grep_files', { pattern: '^c$' })).matches).toHaveLength(1);
});

test('a file over the limit is refused whole, and can be read in parts', async () => {
  const p = await bench({ files: { big: Array.from({ length: 300_000 }, (_, line) => `${line}`).join('\n') } });
  await expect(p.tool('read_file', { path: 'big' })).rejects.toMatchObject(fault('limit', 'offset and limit'));
  const part = (offset: number) => p.tool('read_file', { path: 'big', offset, limit: 2 });
  expect(await part(200_000)).toMatchObject({ content: '200000\n200001\n', more: true });
  expect(await part(299_999)).toMatchObject({ content: '299999', more: false });
  expect(await part(400_000)).toMatchObject({ content: '', more: false });
});

test('what is not a text file, and wrong arguments, fail plainly', async () => {
  const p = await bench({ files: { 'dir/image': Buffer.from([0xff, 0xd8, 0]) } });
  execFileSync('mkfifo', [`${p.root}/fifo`]);
  const reasons = { missing: 'does not exist', dir: 'a folder', 'dir/image': 'not UTF-8', fifo: 'not a regular file' };
  for (const [path, reason] of Object.entries(reasons))
    await expect(p.tool('read_file', { path })).rejects.toMatchObject(fault('tool', reason));
  await expect(p.tool('read_file', { pth: 'a' })).rejects.toMatchObject(fault('tool', /path: .*pth/));
});

test('list, glob and grep give paths in order that the other tools accept', async () => {
  const files = {
    'b.ts': 'Über\n',
    'src/a.ts': 'x\nüber\n',
    'src/.h.ts': 'über',
    'src/[x]/c.md': 'über',
    bin: 'über\0',
  };
  const p = await bench({ files });
  expect(await p.tool('list_directory', { path: '.' })).toMatchObject({
    entries: ['b.ts', 'bin', 'src'],
    folders: ['src'],
  });
  const glob = async (pattern: string, path?: string) => (await p.tool('glob_files', { pattern, path })).matches;
  expect(await glob('**/*.ts')).toEqual(['b.ts', 'src/a.ts']);
  expect(await glob('*.ts', 'src')).toEqual(['src/a.ts']);
  expect(await glob('./src/**/*.{md,txt}')).toEqual(['src/[x]/c.md']);
  expect(await glob('{b.ts,src/a.ts}')).toEqual(['b.ts', 'src/a.ts']);
  expect(await glob('src/a.ts')).toEqual(['src/a.ts']);
  expect(await glob(`${p.root}/*.ts`)).toEqual([`${p.root}/b.ts`]);
  expect(await glob('none/*')).toEqual([]);
  expect(await p.tool('file__grep', { pattern: 'über', glob: '*.ts' })).toEqual({
    matches: [
      { path: 'src/.h.ts', line_number: 1, content: 'über' },
      { path: 'src/a.ts', line_number: 2, content: 'über' },
    ],
    truncated: false,
    skipped: [],
    ignored: 0,
  });
  expect(await p.tool('file__grep', { pattern: 'über', case_sensitive: false, max_results: 1 })).toEqual({
    matches: [{ path: 'b.ts', line_number: 1, content: 'Über' }],
    truncated: true,
    skipped: ['bin'],
    ignored: 0,
  });
  expect(await p.tool('read_file', { path: 'a.ts' }, { cwd: 'src' })).toMatchObject({ content: 'x\nüber\n' });
});

test('a pattern that would never finish fails, and the worker goes on meanwhile', async () => {
  const p = await bench({ files: { a: `${'a'.repeat(60)}!` } });
  const stuck = p.tool('grep_files', { pattern: '^(a+)+$' });
  expect((await p.tool('grep_files', { pattern: '!' })).matches).toHaveLength(1);
  await expect(stuck).rejects.toMatchObject(fault('tool', 'too long'));
  await expect(p.tool('grep_files', { pattern: '(' })).rejects.toMatchObject(fault('tool', 'regular expression'));
});

test('no path leads out of the project or into .qanat/', async () => {
  const p = await bench({ files: { '../beside': 'canary', '../project-2/x': 'canary', '.qanat/key': 'canary' } });
  p.link('file', '../beside');
  p.link('folder', '..');
  p.link('dangling', '../made');
  p.link('state', '.qanat');
  const outside = [
    '../beside',
    `${p.base}/beside`,
    '../project-2/x',
    'file',
    'folder/beside',
    'folder/a/b',
    'dangling',
  ];
  for (const path of [...outside, '.qanat/key', 'state/key']) {
    await expect(p.tool('read_file', { path })).rejects.toMatchObject(fault('denied'));
    await expect(p.tool('write_file', { path, content: '' })).rejects.toMatchObject(fault('denied'));
  }
  for (const pattern of ['../*', 'folder/*', '.qanat/*'])
    await expect(p.tool('glob_files', { pattern })).rejects.toMatchObject(fault('denied'));
  expect((await p.tool('grep_files', { pattern: 'canary' })).matches).toEqual([]);
  await p.tool('delete_file', { path: 'file' });
  expect([p.has('file'), p.read('../beside'), p.has('../made')]).toEqual([false, 'canary', false]);
  await p.tool('write_file', { path: `${p.runDir}/note`, content: 'kept' }, byModel);
  expect(await p.tool('glob_files', { pattern: '*' }, { cwd: p.runDir })).toMatchObject({
    matches: ['note'],
    count: 1,
  });
});

test.each([
  ['a model', byModel],
  ['a definition sent over MCP', { untrusted: true as const }],
])('%s keeps the bounds of untrusted code', async (_who, source) => {
  const files = { '.env': 'canary', 'app/.env.local': 'canary', keys: 'canary', 'qanat.yaml': '{}' };
  const p = await bench({ files, config: { env_file: 'keys' } });
  p.link('alias', '.env');
  p.link('settings', 'qanat.yaml');
  for (const path of ['.env', 'app/.env.local', 'keys', 'alias'])
    await expect(p.tool('read_file', { path }, source)).rejects.toMatchObject(fault('denied'));
  for (const path of ['qanat.yaml', 'settings', 'pipelines/x.yaml', '.git/hooks/x', '.git/config', '.env.new'])
    await expect(p.tool('write_file', { path, content: '' }, source)).rejects.toMatchObject(fault('denied'));
  await expect(p.tool('delete_file', { path: 'qanat.yaml' }, source)).rejects.toMatchObject(fault('denied'));
  expect((await p.tool('grep_files', { pattern: 'canary' }, source)).matches).toEqual([]);
  expect((await p.tool('list_directory', { path: 'app' }, source)).entries).toEqual([]);
  expect((await p.tool('glob_files', { pattern: '**/.env*' }, source)).matches).toEqual([]);
  expect((await p.tool('read_file', { path: 'qanat.yaml' }, source)).content).toBe('{}');
  expect((await p.tool('read_file', { path: '.env' })).content).toBe('canary');
});
