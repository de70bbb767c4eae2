import { expect, test } from '@jest/globals';
import { renderTemplate, templateReferences } from '../../src/dsl/template.ts';

const ctx = { doc: 'see {ctx.n}', n: 3, 名前: '水', head: { 'content-type': 'text' } };
const render = (source: string) =>
  renderTemplate(source, { ctx, pipe: [1, 'a'], item: { a: null }, acc: '', run: { id: 'r1' }, meter: { work: 0 } });

test.each([
  ['{ctx.n} {pipe} {item.a} <{acc}> {run.id}', '3 [1,"a"] null <> r1'],
  ['{ctx.名前} {ctx.head.content-type}', '水 text'],
  ['{ctx.doc}', 'see {ctx.n}'],
  ['\\{ctx.n} \\{other}', '{ctx.n} \\{other}'],
  ['{"n": {ctx.n}} {n} {run} {ctx.n + 1} {items} {', '{"n": 3} {n} {run} {ctx.n + 1} {items} {'],
])('%s becomes %s', (source, text) => {
  expect(render(source).join('')).toBe(text);
});

test('a value is a piece of its own', () => {
  expect(render('Read {ctx.doc}.')).toEqual(['Read ', 'see {ctx.n}', '.']);
});

test.each(['{ctx.dco}', '{ctx.constructor}', '{ctx.doc.length}'])('the missing reference %s is an error', (source) => {
  expect(() => render(source)).toThrow(`Cannot read ${source.slice(1, -1)}`);
});

test('references come with their offsets', () => {
  expect(templateReferences('\\{pipe} {ctx.a}')).toEqual([
    { name: 'ctx', offset: 9, fields: [{ name: 'a', offset: 13 }], optional: [] },
  ]);
});
