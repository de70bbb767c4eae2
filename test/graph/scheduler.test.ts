import fc from 'fast-check';
import { type Dag, dagOf, findCycle, inOrder } from '../../src/dsl/graph/dag.ts';
import { ancestorsOf, NodeSet } from '../../src/dsl/graph/node-set.ts';
import type { GraphNode } from '../../src/dsl/graph/plan.ts';
import { advance, type EndedNode, roots, type Tally } from '../../src/dsl/graph/schedule.ts';
import { GraphState } from '../../src/dsl/graph/state.ts';

const SEEDED = { seed: 5, numRuns: 200 };
const numbers = fc.array(fc.nat(), { minLength: 1, maxLength: 50 });
const pick = (from: number[], index: number) => from[index % from.length]!;

/** Each node needs some of those before it; then they are declared in any order. */
const graphs = fc
  .array(fc.record({ needs: fc.array(fc.nat(), { maxLength: 4 }), eager: fc.boolean() }), {
    minLength: 1,
    maxLength: 70,
    size: 'max',
  })
  .map((rows) =>
    rows.map(({ needs, eager }, index) => ({
      name: `n${index}`,
      needs: index ? needs.map((need) => `n${need % index}`) : [],
      join: eager ? ('any' as const) : undefined,
    })),
  )
  .chain((nodes) => fc.shuffledSubarray(nodes, { minLength: nodes.length }));

/** Runs a schedule to its end, with `timing` deciding which running node finishes next. */
function play(dag: Dag, choice: (node: number) => EndedNode['chose'], timing: number[]) {
  const tallies = new Map<number, Tally>();
  const running = roots(dag);
  const log = running.map((node) => `start ${node}`);
  for (let turn = 0; running.length > 0; turn++) {
    const node = running.splice(pick(timing, turn) % running.length, 1)[0]!;
    const before = JSON.stringify([...tallies]);
    const next = advance(dag, tallies, { node, chose: choice(node) });
    if (JSON.stringify([...tallies]) !== before) throw new Error('the scheduler changed its argument');
    for (const [follower, tally] of next.tallies) tallies.set(follower, tally);
    running.push(...next.start);
    log.push(
      `over ${node}`,
      ...next.skip.flatMap((n) => [`skip ${n}`, `over ${n}`]),
      ...next.start.map((n) => `start ${n}`),
    );
  }
  return log;
}

const choices = (dice: number[]) => (node: number) => (pick(dice, node) % 3 === 0 ? 'none' : 'all');

test('whatever the timing, a node starts once if a need chose it, and is skipped once if none did', () => {
  fc.assert(
    fc.property(graphs, numbers, numbers, (nodes, dice, timing) => {
      const dag = dagOf(nodes);
      const choice = choices(dice);
      const starts = new Set<number>();
      for (const node of inOrder(dag)) {
        const needs = dag.needs[node]!;
        if (!needs.length || needs.some((need) => starts.has(need) && choice(need) === 'all')) starts.add(node);
      }
      const expected = nodes.map((_, node) => `${starts.has(node) ? 'start' : 'skip'} ${node}`);
      expect(
        play(dag, choice, timing)
          .filter((line) => !line.startsWith('over'))
          .sort(),
      ).toEqual(expected.sort());
    }),
    SEEDED,
  );
});

test('a node waits for all its needs, and with join: any for the first that chose it and no longer', () => {
  fc.assert(
    fc.property(graphs, numbers, numbers, (nodes, dice, timing) => {
      const dag = dagOf(nodes);
      const choice = choices(dice);
      const log = play(dag, choice, timing);
      for (const [node, needs] of dag.needs.entries()) {
        const start = log.indexOf(`start ${node}`);
        if (start < 0 || !needs.length) continue;
        const over = needs.filter((need) => log.indexOf(`over ${need}`) < start);
        if (!dag.eager[node]) expect(over).toEqual(needs);
        else expect(over.filter((n) => log.includes(`start ${n}`) && choice(n) === 'all')).toHaveLength(1);
      }
    }),
    SEEDED,
  );
});

test('a step of the schedule touches only the followers of what settled', () => {
  const dag = dagOf(Array.from({ length: 5000 }, (_, i) => ({ name: `n${i}`, needs: i ? [`n${i - 1}`] : [] })));
  expect([...advance(dag, new Map(), { node: 0, chose: 'all' }).tallies.keys()]).toEqual([1]);
  expect(advance(dag, new Map(), { node: 0, chose: 'none' }).skip).toHaveLength(4999);
});

test('a cycle is found exactly when there is one, and it is a real one', () => {
  fc.assert(
    fc.property(graphs, fc.nat(), fc.nat(), (nodes, a, b) => {
      const [from, to] = [a % nodes.length, b % nodes.length];
      const closes = from === to || ancestorsOf(dagOf(nodes))[from]!.has(to);
      const dag = dagOf(
        nodes.map((node, i) => (i === to ? { ...node, needs: [...node.needs, nodes[from]!.name] } : node)),
      );
      const cycle = findCycle(dag);
      expect(cycle !== undefined).toBe(closes);
      for (const [index, node] of cycle?.entries() ?? []) expect(dag.needs[node]).toContain(cycle!.at(index - 1));
    }),
    SEEDED,
  );
});

test('a node sees the writes of its ancestors in the order of declaration, whoever looked before it', () => {
  fc.assert(
    fc.property(graphs, numbers, (vertices, lookers) => {
      const nodes = vertices.map((node) => ({ ...node, into: 'log', reducer: 'append' }) as GraphNode);
      const state = new GraphState(nodes, { log: ['outer'], other: 1 });
      const dag = dagOf(nodes);
      for (const node of inOrder(dag)) state.succeeded(node, node);
      const ancestors = ancestorsOf(dag);
      const seen = lookers.map((looker) => ancestors[looker % nodes.length] ?? new NodeSet(0));
      const views = seen.map((set) => state.view(new Set(['log']), set));
      expect(views).toEqual(seen.map((set) => ({ log: ['outer', ...[...nodes.keys()].filter((n) => set.has(n))] })));
    }),
    SEEDED,
  );
});
