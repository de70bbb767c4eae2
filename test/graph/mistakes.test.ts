import { checkProgram } from '../../src/dsl/checks/index.ts';
import { link } from '../../src/dsl/load/link.ts';
import { readDefinition } from '../../src/dsl/load/parse.ts';

const DO = 'do: {transform: {value: 1}}';
const reads = (expression: string) => `do: {transform: {value: "${expression}"}}`;

/** The first node is on line 5. */
function findings(...nodes: string[]): string[] {
  const text = `pipeline: main\nsteps:\n- graph:\n    nodes:\n${nodes.map((node) => `      ${node}\n`).join('')}`;
  return checkProgram(link(readDefinition(text, 'main.yaml'))).map(
    ({ severity, line, column, message }) => `${severity} ${line}:${column} ${message}`,
  );
}

test.each([
  [
    'an unknown need',
    [`build: {${DO}}`, `b: {needs: [biuld], ${reads('build')}}`],
    /^error 6:19 There is no node 'biuld'. Did you mean 'build'/,
  ],
  [
    'a cycle',
    [`a: {needs: [c], ${DO}}`, `b: {needs: [a], ${DO}}`, `c: {needs: [b], ${DO}}`],
    /^error 5:11 .*a -> b -> c -> a/,
  ],
  ['a node that needs itself', [`a: {needs: [a], ${DO}}`], /^error .*a -> a/],
  ['an unknown key', [`a: {need: [], ${DO}}`], /^error 5:11 Unknown key 'need'.*'needs'/],
  ['an unknown body', ['a: {do: {shel: {command: x}}}'], /^error .*Unknown step kind 'shel'/],
  [
    'an unknown reducer',
    [`a: {into: x, reducer: concat, ${DO}}`],
    /^error .*must be one of replace, append, merge, sum/,
  ],
  ['a reducer with no store', [`a: {reducer: sum, ${DO}}`], /^error .*needs 'into'/],
  ['a store that is also a node', [`a: {${DO}}`, `b: {needs: [a], into: a, ${DO}}`], /^error 6:23 /],
  [
    'parallel writers with no reducer',
    [`a: {into: x, reducer: append, ${DO}}`, `b: {into: x, ${DO}}`],
    /^error 6:11 'b' and 'a' both write 'x'/,
  ],
  [
    'a read of a sibling',
    [`a: {${DO}}`, `b: {${reads('1 + a')}}`],
    /^error 6:40 No node that 'b' needs writes 'a'. Add 'a'/,
  ],
  [
    'a read of a later store in an if',
    [`a: {if: ctx.x, ${DO}}`, `b: {needs: [a], into: x, ${DO}}`],
    /^error 5:19 .*writes 'x'/,
  ],
  [
    'a writer that its ancestor would overwrite',
    [`b: {needs: [a], into: x, ${DO}}`, `a: {into: x, ${DO}}`],
    /^warning 5:23 .*Declare 'b' after it/,
  ],
])('%s is reported where it is written, once', (_, nodes, message) => {
  expect(findings(...nodes)).toEqual([expect.stringMatching(message)]);
});

test('writers that follow one another need no reducer, and a node may read any ancestor', () => {
  expect(
    findings(`a: {into: x, ${DO}}`, `b: {needs: [a], ${DO}}`, `__proto__: {needs: [b], into: x, ${reads('a + x')}}`),
  ).toEqual([]);
});

test('a graph is checked up to the limit of nodes, and refused past it', () => {
  const chain = (length: number) =>
    Array.from({ length }, (_, n) => `n${n}: {needs: [${n ? `n${n - 1}` : ''}], into: x, ${DO}}`);
  expect(findings(...chain(5000))).toEqual([]);
  expect(findings(...chain(5001))).toEqual([expect.stringMatching(/5001 nodes; the limit is 5000/)]);
});
