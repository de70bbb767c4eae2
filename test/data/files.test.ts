import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from '@jest/globals';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

const latin1 = (text: string) => Buffer.from(text, 'latin1');
const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le');

async function folder(files: Record<string, string | Buffer>) {
  const p = await bench({ files });
  return {
    ...p,
    glob: (pattern: string, more = {}) => p.tool('file__glob', { pattern, ...more }),
    async grep(pattern: string, more = {}) {
      const { matches, ...rest } = await p.tool('file__grep', { pattern, ...more });
      return { ...rest, paths: matches.map(({ path }: { path: string }) => path) };
    },
  };
}

describe('encodings', () => {
  test.each([
    ['le', (text: string) => utf16(text)],
    ['be', (text: string) => utf16(text).swap16()],
  ])('UTF-16%s is read by lines, searched, and edited in place', async (_order, encode) => {
    // The bytes of these characters hold those of a newline, at an odd place.
    const p = await folder({ log: encode('\u0a05\u4e00\u0a05\r\ntwo\r\nthree\r\n') });
    expect(await p.tool('file__read', { path: 'log', offset: 1, limit: 1 })).toMatchObject({ content: 'two\r\n' });
    expect((await p.grep('^two$')).paths).toEqual(['log']);
    await p.tool('file__edit', { path: 'log', old_string: 'two\nthree', new_string: 'é\n€' });
    expect(readFileSync(`${p.root}/log`)).toEqual(encode('\u0a05\u4e00\u0a05\r\né\r\n€\r\n'));
  });

  test('another encoding has to be named, and is kept', async () => {
    const p = await folder({ old: latin1('M\xfcnchen \x80\n') });
    const edit = { path: 'old', old_string: 'München', new_string: 'Köln' };
    const encoding = 'latin1';
    await expect(p.tool('file__read', { path: 'old' })).rejects.toMatchObject(fault('tool', '`encoding`'));
    await expect(p.tool('file__edit', edit)).rejects.toMatchObject(fault('tool', '`encoding`'));
    await expect(p.tool('file__read', { path: 'old', encoding: 'x' })).rejects.toMatchObject(fault('tool', 'encoding'));
    expect(await p.grep('München')).toMatchObject({ paths: [], skipped: ['old'] });
    expect(await p.grep('München', { encoding })).toMatchObject({ paths: ['old'], skipped: [] });
    expect((await p.tool('file__read', { path: 'old', encoding })).content).toBe('München €\n');
    await expect(p.tool('file__edit', { ...edit, new_string: '水', encoding })).rejects.toMatchObject(
      fault('tool', 'cannot hold'),
    );
    await p.tool('file__edit', { ...edit, encoding });
    expect(readFileSync(`${p.root}/old`)).toEqual(latin1('K\xf6ln \x80\n'));
  });

  test('half a character is not written as a replacement', async () => {
    const p = await folder({});
    await p.tool('file__write', { path: 'a', content: '🌊' });
    await expect(p.tool('file__write', { path: 'a', content: '\ud83c' })).rejects.toMatchObject(fault('tool', 'half'));
    expect(p.read('a')).toBe('🌊');
  });

  // Other systems refuse such a name.
  (process.platform === 'linux' ? test : test.skip)('a name that is not UTF-8 is skipped by name', async () => {
    const p = await folder({ 'a.txt': 'soup' });
    writeFileSync(latin1(`${p.root}/men\xfc.txt`), 'soup');
    mkdirSync(latin1(`${p.root}/d\xfc`));
    const skipped = ['d\ufffd/', 'men\ufffd.txt'];
    expect(await p.grep('soup')).toMatchObject({ paths: ['a.txt'], skipped });
    expect(await p.glob('**/*.txt')).toMatchObject({ matches: ['a.txt'], skipped });
    expect(await p.glob('*.md')).toMatchObject({ skipped: [] });
    expect(await p.tool('file__list')).toMatchObject({ entries: ['a.txt'], skipped: ['d\ufffd', 'men\ufffd.txt'] });
  });
});

test.each([
  ['app/(shop)/**', ['app/(shop)/[id]/1.ts']],
  ['**/(shop)/*/*.ts', ['app/(shop)/[id]/1.ts']],
  ['app/(shop)/[id]/1.ts', ['app/(shop)/[id]/1.ts']],
  ['app/\\(shop\\)/\\[id\\]/*', ['app/(shop)/[id]/1.ts']],
  ['app/*/[id]/[0-9].ts', ['app/(shop)/[id]/1.ts']],
  ['app/[[...slug]]/*', ['app/[[...slug]]/2.ts']],
  ['**/[user-id]/*', ['app/[user-id]/3.ts']],
  ['Copy (2).txt', ['Copy (2).txt']],
  ['* (2).txt', ['Copy (2).txt']],
  ['app/@(shop|none)/*', ['app/shop/4.ts']],
  ['app/(shop|none)/*', ['app/shop/4.ts']],
  ['app/shop/', []],
])('the glob %s finds %j', async (pattern, matches) => {
  const names = ['app/(shop)/[id]/1.ts', 'app/[[...slug]]/2.ts', 'app/[user-id]/3.ts', 'app/shop/4.ts', 'Copy (2).txt'];
  const p = await folder(Object.fromEntries(names.map((name) => [name, ''])));
  expect((await p.glob(pattern)).matches).toEqual(matches);
});

describe('linked folders', () => {
  test('are entered inside the project, once around a loop, and never beyond the bounds', async () => {
    const p = await folder({ 'store/a': 'x', 'in/b': 'x', '../out/c': 'x', '.env.d/d': 'x', '.git/e': 'x' });
    const links = { one: '../store', out: '../../out', env: '../.env.d', git: '../.git', loop: '.', self: 'self' };
    for (const [name, target] of Object.entries(links)) p.link(`in/${name}`, target);
    expect(await p.tool('file__glob', { pattern: 'in/**' }, { untrusted: true })).toMatchObject({
      matches: ['in/b', 'in/one/a'],
      skipped: ['in/env/', 'in/git/', 'in/out/'],
    });
    expect((await p.grep('x')).paths).toEqual(['.env.d/d', 'in/b', 'store/a']);
    expect((await p.tool('file__list', { path: 'in' })).folders).toEqual(['env', 'git', 'loop', 'one']);
  });

  test('that lead to one folder in 2^40 ways are not all walked, and the result says so', async () => {
    const p = await folder(Object.fromEntries(Array.from({ length: 41 }, (_, n) => [`${n}/file`, 'x'])));
    for (let n = 0; n < 40; n++) for (const name of ['a', 'b']) p.link(`${n}/${name}`, `../${n + 1}`);
    const { paths, skipped } = await p.grep('x');
    expect([paths.length, skipped.length > 0]).toEqual([41, true]);
  });
});

describe('.gitignore', () => {
  const files = {
    '.gitignore': '\ufeffnode_modules/\r\n*.csv\r\n/dist\r\n',
    'node_modules/a/i.js': 'x',
    'dist/o.js': 'x',
    'src/.gitignore': '!kept.csv\n/made.js',
    'src/dist/s.js': 'x',
    'src/made.js': 'x',
    'src/kept.csv': 'x',
    'src/data.csv': 'x',
  };

  test('is followed by grep, at every level, unless the call names the place or asks for all', async () => {
    const p = await folder(files);
    expect(await p.grep('x')).toMatchObject({ paths: ['src/dist/s.js', 'src/kept.csv'], ignored: 4 });
    expect((await p.grep('x', { path: 'src' })).paths).toEqual(['src/dist/s.js', 'src/kept.csv']);
    expect((await p.grep('x', { path: 'node_modules' })).paths).toEqual(['node_modules/a/i.js']);
    expect((await p.grep('x', { path: 'src/data.csv' })).paths).toEqual(['src/data.csv']);
    expect((await p.grep('x', { glob: '*.csv' })).paths).toEqual(['src/data.csv', 'src/kept.csv']);
    expect((await p.grep('x', { glob: '*.js' })).paths).toEqual(['src/dist/s.js']);
    expect((await p.grep('x', { include_ignored: true })).paths).toHaveLength(6);
  });

  test('keeps ** out of folders, and hides no file that a glob asks for', async () => {
    const p = await folder(files);
    expect(await p.glob('**/*.js')).toMatchObject({ matches: ['src/dist/s.js', 'src/made.js'], ignored: 2 });
    expect((await p.glob('**/*.csv')).matches).toEqual(['src/data.csv', 'src/kept.csv']);
    expect((await p.glob('*/*.js')).matches).toEqual(['dist/o.js', 'src/made.js']);
    expect((await p.glob('**/dist/*.js')).matches).toEqual(['dist/o.js', 'src/dist/s.js']);
    expect((await p.glob('**/*.js', { include_ignored: true })).count).toBe(4);
  });
});
