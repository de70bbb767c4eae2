import { afterAll, expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { Format } from '../../src/dsl/formats.ts';
import { formatData, parseText } from '../../src/system/formats/index.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

const read = (text: string, format: Format = 'csv', secrets?: string[]) =>
  parseText(text, format, { maxBytes: 1024 * 1024, secrets });

const ROWS = [
  { id: '007', name: 'Smith, Ann', due: '1.50' },
  { id: '8', name: 'Bo', due: '' },
];

test.each([
  ['commas', 'id,name,due\n007,"Smith, Ann",1.50\n8,Bo,\n'],
  ['semicolons', 'id;name;due\r\n007;Smith, Ann;1.50\r\n8;Bo;'],
  ['tabs', 'id\tname\tdue\r007\tSmith, Ann\t1.50\r8\tBo\t\r'],
  ['bars and mixed line ends', 'id|name|due\r\n007|Smith, Ann|1.50\n8|Bo|\r\n'],
  ['spaces around cells', 'id , name, due\n007, "Smith, Ann" , 1.50\n8, Bo, \n'],
  ['empty rows', '\n\nid,name,due\n\n007,"Smith, Ann",1.50\n  \n8,Bo,\n,,\n'],
  ['a title', 'Customers\nid,name,due\n007,"Smith, Ann",1.50\n8,Bo,\n'],
  ['a title from a spreadsheet', 'Customers, March;;\n;;\nid;name;due\n007;Smith, Ann;1.50\n8;Bo;\n'],
  ['comments', '# Exported: May 2, 2030\nid,name,due\n007,"Smith, Ann",1.50\n8,Bo,\n'],
  ["Excel's sep line", 'sep=;\nid;name;due\n007;Smith, Ann;1.50\n8;Bo;\n'],
  ['an empty last column', 'id,name,due,\n007,"Smith, Ann",1.50,\n8,Bo,,\n'],
])('a CSV with %s gives the same rows', (_, text) => {
  expect(read(text)).toEqual(ROWS);
});

test.each<[string, unknown]>([
  ['', []],
  ['a,b\n', []],
  ['email\na|b@x\nc@x\n', [{ email: 'a|b@x' }, { email: 'c@x' }]],
  ['a;b\n1,5;2,5\n', [{ a: '1,5', b: '2,5' }]],
  ['a\tb\tc\n\t\t3\n', [{ a: '', b: '', c: '3' }]],
  ['#,name\n1,"two\r\nlines"\n', [{ '#': '1', name: 'two\r\nlines' }]],
  ['a,b\n x ,  \n', [{ a: ' x ', b: '  ' }]],
  ['a\n""\nx\n\ny\n', [{ a: '' }, { a: 'x' }, { a: 'y' }]],
  ['__proto__,b\n1,2\n', JSON.parse('[{"__proto__": "1", "b": "2"}]')],
])('the CSV %j gives %j', (text, rows) => {
  expect(read(text)).toEqual(rows);
});

test.each<[Format, string, string]>([
  ['csv', 'a,b,c\n1,2\n3,4\n', 'row 2 has 2 cells, but the header, in row 1, has 3'],
  ['csv', 'Title\n\na;b\n1;"x\ny"\n1;2;3\n', 'row 5 has 3 cells, but the header, in row 3, has 2'],
  ['csv', 'a,b\n1,2,3\n4,5,6\n', 'row 2 has 3 cells'],
  ['csv', 'a,b,a\n1,2,3\n', 'the header, in row 1, repeats "a" in columns 1 and 3'],
  ['csv', 'a,b\n1,2\na,b\n3,4\n', 'row 3 repeats the header'],
  ['csv', ',a\n0,x\n', 'row 2 has a value in column 1, which has no name'],
  ['csv', 'a,b\n1,2\n3,"x\n4,y\n', 'row 3 opens a quote that is never closed'],
  ['csv', 'a;b\n1;5" disk\n', 'row 2 has a quote inside a cell'],
  ['csv', 'a,b\n1,"x"y\n', 'row 2 has text after the closing quote'],
  ['csv', 'name\nAnn\nBo\nSmith,Cy\n', 'row 4 has 2 cells'],
  ['csv', 'name\nSmith, Ann\nDoe, Bo\n', 'row 1 may be a title, or the header of one column'],
  ['csv', 'price\n1,5\n2,5\n', 'row 1 may be a title'],
  ['csv', 'Report\n\nname\nAnn\n', 'row 1 may be a title'],
  ['csv', 'item,mass\n,kg\na,1\nb,2\n', 'row 2 seems to hold the units'],
  ['csv', 'item,mass\na,1\nb,2\nTotal,3\n\n', 'row 4 seems to hold the totals'],
  ['csv', 'a\0,\0b\0', 'encoding: utf-16le'],
  ['csv', '```csv\nname\nAnn\n```\n', 'line 1 is a Markdown code fence'],
  ['csv', 'a,b\n1,x\0', 'line 2 has a NUL'],
  ['jsonl', '{"a": 1}\n\n{"a": 2,}\n', 'line 3 is not JSON'],
  ['jsonl', '[\n  {"a": 1}\n]\n', 'line 1 starts a value that goes on in the next'],
  ['json', '{\n"a": 1,\n}', 'line 3 is not JSON'],
  ['yaml', 'a: 1\na: 2\n', "line 2: The key 'a' is repeated"],
])('the %s %j is refused with its cause and place', (format, text, message) => {
  expect(() => read(text, format)).toThrow(message);
});

test('JSON Lines keep long numbers, and lists stay lists', () => {
  expect(read('{"id": 12345678901234567890}\r\n\n[1]\nnull', 'jsonl')).toEqual([
    { id: '12345678901234567890' },
    [1],
    null,
  ]);
});

test('rows past the limit for one value are refused by its name', () => {
  const text = `${'long name '.repeat(100)},b\n${'1,2\n'.repeat(2000)}`;
  expect(() => read(text)).toThrow(expect.objectContaining(fault('limit', /limit of 1 MiB for one value/)));
});

test('a secret is never cut into pieces that no mask would find', () => {
  expect(() => read('a,b\npass,word\n', 'csv', ['pass,word'])).toThrow('secret');
  expect(read('a,b\n"pass,word",1\n', 'csv', ['pass,word'])).toEqual([{ a: 'pass,word', b: '1' }]);
  expect(() => read('{"a": hunter2-token}', 'json')).toThrow(/^(?!.*hunter)/);
});

test('a cell that a spreadsheet would run is written as text, and a number is not', () => {
  const rows = [{ '=h': '=1+1', b: '-5', c: -2.5, d: '@x', e: null, f: [1] }, { g: '+49 30' }];
  expect(formatData(rows, 'csv', 'a.csv')).toBe("'=h,b,c,d,e,f,g\n'=1+1,-5,-2.5,'@x,,[1],\n,,,,,,'+49 30\n");
});

test('what is written comes back unchanged', () => {
  const report = ['a', 'b', 'Total'].map((item) => ({ item, mass: '0' }));
  expect(read(formatData(report, 'csv', 'a.csv'))).toEqual(report);
  const cell = fc.string({ unit: fc.constantFrom(...`a1=+-@'" ,;|\t\r\n#é\u00a0\x7f`), maxLength: 5 });
  const table = fc
    .uniqueArray(cell.filter(Boolean), { minLength: 1, maxLength: 3 })
    .chain((names) => fc.array(fc.record(Object.fromEntries(names.map((name) => [name, cell]))), { maxLength: 4 }))
    .map((rows) =>
      rows.filter((row) =>
        Object.entries(row).some(([name, value], _, all) => all.length === 1 || (value !== '' && value !== name)),
      ),
    );
  fc.assert(
    fc.property(table, fc.constantFrom('a.csv', 'a.tsv'), (rows, path) => {
      for (const format of ['csv', 'jsonl', 'json', 'yaml'] as const)
        expect(read(formatData(rows, format, path), format)).toEqual(rows);
    }),
    { seed: 5, numRuns: 250 },
  );
});

test('the file tools parse and write by format', async () => {
  const workbook = Buffer.from('PK\x03\x04\xff xl/workbook.xml', 'latin1');
  const files = { 'old.csv': Buffer.from('a;b\nKöln;1', 'latin1'), 'book.xlsx': workbook, 'n.jsonl': '1\n2\nx\n' };
  const p = await bench({ files });
  await p.tool('file__write', { path: 'out.tsv', data: ROWS });
  expect(p.read('out.tsv')).toBe('id\tname\tdue\n007\t"Smith, Ann"\t1.50\n8\tBo\t\n');
  expect(await p.tool('file__read', { path: 'out.tsv', parse: 'csv' })).toEqual({
    path: 'out.tsv',
    data: ROWS,
    more: false,
  });
  await p.tool('file__write', { path: 'out.txt', data: { ok: 'no' }, format: 'yaml' });
  expect(p.read('out.txt')).toBe('ok: "no"\n');
  expect((await p.tool('file__read', { path: 'old.csv', parse: 'csv', encoding: 'latin1' })).data).toEqual([
    { a: 'Köln', b: '1' },
  ]);
  expect(await p.tool('file__read', { path: 'n.jsonl', parse: 'jsonl', limit: 2 })).toMatchObject({
    data: [1, 2],
    more: true,
  });

  for (const [tool, args, message] of [
    ['file__read', { path: 'old.csv', parse: 'csv' }, '`encoding`'],
    ['file__read', { path: 'book.xlsx', parse: 'csv', encoding: 'latin1' }, 'an Excel workbook (.xlsx)'],
    ['file__read', { path: 'n.jsonl', parse: 'jsonl', offset: 1 }, 'Cannot read n.jsonl: line 3 is not JSON'],
    ['file__read', { path: 'out.tsv', parse: 'csv', offset: 1 }, 'only jsonl'],
    ['file__write', { path: 'x.txt', data: [] }, 'give format'],
    ['file__write', { path: 'x.csv', data: [1] }, 'item 0 is a number'],
    ['file__write', { path: 'x.csv', data: [], content: '' }, 'either content or data'],
  ] as const)
    await expect(p.tool(tool, args)).rejects.toMatchObject(fault('tool', message));
  expect(p.has('x.csv')).toBe(false);
});
