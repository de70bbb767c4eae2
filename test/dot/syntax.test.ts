import { instance } from '@viz-js/viz';
import fc from 'fast-check';
import type { Attributes } from '../../src/dsl/dot/digraph.ts';
import { DotSyntaxError } from '../../src/dsl/dot/scanner.ts';
import { parseDigraph } from '../../src/dsl/dot/syntax.ts';

const viz = await instance();
const KEYS = ['p', 'q'];

function ours(source: string) {
  const graph = parseDigraph(source);
  const values = (attributes: Attributes) => KEYS.map((key) => attributes.get(key)?.value.text ?? '');
  return {
    nodes: [...graph.nodes].map(([id, node]) => JSON.stringify([id, ...values(node.attributes)])).sort(),
    edges: graph.edges.map((edge) => JSON.stringify([edge.from, edge.to, ...values(edge.attributes)])).sort(),
  };
}

function graphviz(source: string) {
  const {
    objects = [],
    edges = [],
    _subgraph_cnt,
  } = JSON.parse(viz.renderString(source, { format: 'dot_json', engine: 'osage' }));
  const values = (object: any) => KEYS.map((key) => object[key] ?? '');
  return {
    nodes: objects
      .slice(_subgraph_cnt)
      .map((node: any) => JSON.stringify([node.name, ...values(node)]))
      .sort(),
    edges: edges
      .map((edge: any) => JSON.stringify([objects[edge.tail].name, objects[edge.head].name, ...values(edge)]))
      .sort(),
  };
}

const id = fc.constantFrom(
  'a',
  'b',
  'c',
  '"a"',
  '"two words"',
  '節点',
  '7',
  '-1.5',
  '"no" + "de"',
  '__proto__',
  'a:n',
  '<h>',
);
const value = fc.constantFrom(
  'x',
  '1.5',
  '"a, b; c]"',
  '"say \\"hi\\""',
  '"// # /*"',
  '<<b>x</b>>',
  '"x" + "y"',
  '"lo\\\nng"',
);
const gap = fc.constantFrom(' ', '\n', ' /* c */ ', ' // c\n', '\n# c\n');
const list = fc
  .tuple(fc.array(fc.tuple(fc.constantFrom(...KEYS), value), { maxLength: 2 }), fc.constantFrom(',', ';', ' ', '][ '))
  .map(([pairs, separator]) => `[${pairs.map((pair) => pair.join('=')).join(separator)}]`);
const { body } = fc.letrec<{ body: string; end: string; statement: string }>((tie) => ({
  body: fc
    .array(fc.tuple(tie('statement'), gap), { maxLength: 4 })
    .map((statements) => `{${statements.map(([statement, after]) => `${statement};${after}`).join('')}}`),
  end: fc.oneof(
    { maxDepth: 3 },
    id,
    fc.tuple(id, id).map((ids) => ids.join(', ')),
    fc.tuple(fc.constantFrom('', 'subgraph ', 'SubGraph s '), tie('body')).map((parts) => parts.join('')),
  ),
  statement: fc.oneof(
    fc.tuple(fc.constantFrom('node', 'edge', 'graph', 'NODE'), list).map((parts) => parts.join(' ')),
    fc.constant('rankdir=LR'),
    fc
      .tuple(
        fc.array(tie('end'), { minLength: 1, maxLength: 3 }),
        fc.constantFrom('->', ' -> '),
        fc.option(list, { nil: '' }),
      )
      .map(([ends, arrow, attributes]) => `${ends.join(arrow)} ${attributes}`),
  ),
}));

test('nodes, edges and their attributes are those that Graphviz reads', () => {
  fc.assert(
    fc.property(fc.constantFrom('digraph ', 'strict digraph g ', 'DiGraph "a name"'), body, (head, text) => {
      expect(ours(head + text)).toEqual(graphviz(head + text));
    }),
    { seed: 11, numRuns: 300 },
  );
});

test('names may hold - and ., and bare values / and :', () => {
  expect(ours('digraph { my-step.1 [p=openai/gpt:4// note\n q=http://x/y] my-step.1->b-2 # note\n }')).toEqual({
    nodes: ['["b-2","",""]', '["my-step.1","openai/gpt:4","http://x/y"]'],
    edges: ['["my-step.1","b-2","",""]'],
  });
});

test('texts decode four escapes and keep any other backslash', () => {
  const { nodes } = parseDigraph(String.raw`digraph { a [p="1\n2\t\\n\"\d"] }`);
  expect(nodes.get('a')?.attributes.get('p')?.value.text).toBe('1\n2\t\\n"\\d');
});

test('a damaged file is read, or refused at a place inside it', () => {
  fc.assert(
    fc.property(
      body,
      fc.nat(),
      fc.nat(4),
      fc.constantFrom('', '"', '<', '{', '[', '/*', '--', '=', '\\'),
      (text, at, cut, noise) => {
        const place = at % text.length;
        const source = `digraph ${text.slice(0, place)}${noise}${text.slice(place + cut)}`;
        try {
          parseDigraph(source);
        } catch (error) {
          expect(error).toBeInstanceOf(DotSyntaxError);
          expect((error as DotSyntaxError).offset).toBeLessThanOrEqual(source.length);
        }
      },
    ),
    { seed: 12, numRuns: 500 },
  );
});

test.each([
  ['nodes', `digraph { ${Array.from({ length: 5001 }, (_, i) => `n${i}`).join('->')} }`, /limit of 5000 nodes/],
  ['nesting', `digraph ${'{'.repeat(50_000)}`, /limit of 100/],
  ['defaults', `digraph { node [p="${'x'.repeat(300_000)}"] a b c d }`, /limit of 1 MiB/],
  [
    'groups',
    `digraph { subgraph s { ${Array.from({ length: 2000 }, (_, i) => `n${i}`).join(' ')} } -> subgraph s {} }`,
    /limit of 1 MiB/,
  ],
])('too much of %s is refused by name', (_, source, message) => {
  expect(() => parseDigraph(source)).toThrow(message);
});
