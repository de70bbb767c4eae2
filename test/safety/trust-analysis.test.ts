import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { analyseTrust, type Grants } from '../../src/dsl/analysis/trust.ts';
import { parse } from '../../src/dsl/index.ts';
import type { Plan, Step } from '../../src/dsl/plan.ts';

const grants: Grants = {
  mayWrite: (step) => step.kind === 'agent' && step.tools?.includes('file__write') === true,
  appliesDiff: ({ name }) => name === 'git__apply',
  commandArgument: ({ name }) => (name === 'sandboxed_exec' ? 'argv' : undefined),
  inputs: ['cmd'],
};

/** The text of each command that is untrusted only because of a write before it. */
function tainted(text: string, file = 'main.yaml'): string {
  const pipeline = parse(text, { file });
  const { commands } = analyseTrust({ entry: 'main', pipelines: { main: pipeline } }, grants);
  const names = commands.map(({ step }) => (step.kind === 'shell' ? Object.values(step.command)[0] : 'tool'));
  return names.filter((_, index) => commands[index].afterWrite).join(' ');
}

const W = '{agent: {prompt: x, capabilities: {tools: [file__write]}}}';
const sh = (name: string, more = '') => `{shell: {command: ${name}, ${more}}}`;
const [a, b, c] = ['a', 'b', 'c'].map((name) => sh(name));

test.each([
  ['later steps', `[${a}, ${W}, ${b}]`, 'b'],
  ['none after an agent that only reads', `[{agent: {prompt: x}}, ${a}]`, ''],
  ['those after untrusted code', `[${a}, ${sh('u', 'untrusted: true')}, ${b}]`, 'b'],
  ['those after data that is run as code', `[{shell: {command: !expr "'sh -c ' + cmd"}}, ${b}]`, 'b'],
  ['none after data that stays text', `[{shell: {command: !expr "'echo ' + cmd"}}, ${b}]`, ''],
  ['those after a program that data names', `[{tool: {name: sandboxed_exec, args: {argv: !expr cmd}}}, ${b}]`, 'b'],
  ['tools that start commands', `[${W}, {tool: {name: sandboxed_exec, args: {argv: [ls]}}}]`, 'tool'],
  ['none that says false', `[${W}, ${sh('a', 'untrusted: false')}, ${b}]`, 'b'],
  ['none whose pipeline says false', `[${W}, ${a}]\nuntrusted: false`, ''],
  ['finally', `[${a}, ${W}]\nfinally: [${b}]`, 'b'],
  ['the next round', `[${a}, {fold: {items: [1, 2], init: "0", output: o, do: {steps: [${b}, ${W}]}}}]`, 'b'],
  ['other items', `[{for_each: {items: [1, 2], on_error: abort, do: {steps: [${a}, ${W}]}, collect: ${b}}}]`, 'a b'],
  ['no item before collect', `[{for_each: {items: [1], on_error: abort, do: ${a}, collect: ${W}}}]`, ''],
  ['other branches', `[{parallel: {branches: {x: {steps: [${a}, ${W}]}, y: ${b}}, collect: ${c}}}]`, 'b c'],
  ['another attempt', `[{parallel: {on_error: retry(1), branches: {x: {steps: [${a}, ${W}]}}, collect: ${c}}}]`, 'a c'],
  ['nodes that are not awaited', `[{graph: {nodes: {x: {do: ${a}}, y: {do: ${b}}, w: {needs: [x], do: ${W}}}}}]`, 'b'],
  [
    'the losers of a race',
    `[{graph: {nodes: {r: {do: ${c}}, x: {needs: [r], do: ${a}}, y: {needs: [r], do: ${b}}, w: {needs: [x, y], join: any, do: ${W}}}}}]`,
    'a b',
  ],
])('marks %s', (_what, steps, expected) => {
  expect(tainted(`pipeline: main\ninputs: {cmd: {type: string}}\nsteps: ${steps}`)).toBe(expected);
});

describe('in DOT, marks', () => {
  const nodes = (...names: string[]) => names.map((name) => `${name} [handler=shell, prompt=${name}];`).join(' ');
  test.each([
    [
      'what a writer leads to',
      `${nodes('a', 'b', 'c')} a -> w -> b; a -> c [condition="outcome.status == \\"fail\\""]`,
      'b',
    ],
    [
      'other branches',
      `${nodes('a', 'b', 'c')} p [handler=parallel, converge=c]; a -> p; p -> w; p -> b; b -> c`,
      'b c',
    ],
    ['no node that says false', `${nodes('a', 'b')} a [untrusted=false]; w -> a -> b`, 'b'],
    ['none in a graph that says false', `untrusted=false; ${nodes('a')} w -> a`, ''],
    ['what follows an input that is run', `${nodes('a')} s [handler=shell, prompt="sh -c {cmd}"]; s -> a -> w`, 'a'],
  ])('%s', (_what, body, expected) => {
    expect(tainted(`digraph main { w [prompt=x, tools=file__write]; ${body} }`, 'main.dot')).toBe(expected);
  });
});

const at = { line: 1, column: 1 };
const command = { kind: 'shell', at, command: { value: 'true' } };
const writer = { kind: 'agent', at, tools: ['file__write'] };
const call = (pipeline: string) => ({ kind: 'call', at, pipeline, pass: {} });

/** Steps of every kind that holds others. A leaf is one of `leaves`. */
function stepsOf(leaves: object[]): fc.Arbitrary<Step[]> {
  const { list } = fc.letrec<{ step: object; list: object[] }>((tie) => ({
    list: fc.array(tie('step'), { minLength: 1, maxLength: 3 }),
    step: fc.oneof(
      { maxDepth: 2 },
      { arbitrary: fc.constantFrom(...leaves), weight: 4 },
      tie('list').map((steps) => ({ kind: 'steps', at, steps })),
      tie('step').map((body) => ({ kind: 'fold', at, do: body })),
      fc.tuple(tie('step'), tie('step')).map(([body, collect]) => ({ kind: 'for_each', at, do: body, collect })),
      fc.tuple(tie('list'), tie('step'), fc.nat(1)).map(([list, collect, retries]) => {
        return { kind: 'parallel', at, onError: { retries }, branches: list.map((body) => ({ do: body })), collect };
      }),
      fc.array(fc.tuple(tie('step'), fc.nat(7), fc.boolean()), { minLength: 1, maxLength: 4 }).map((list) => {
        const needsOf = (bits: number, index: number) =>
          ['0', '1', '2'].filter((name) => +name < index && bits & (1 << +name));
        const nodes = list.map(([body, bits, any], index) => {
          return { name: `${index}`, do: body, needs: needsOf(bits, index), join: any ? 'any' : undefined };
        });
        return { kind: 'graph', at, nodes };
      }),
    ),
  }));
  return list as fc.Arbitrary<Step[]>;
}

const plans = (leaves: object[]) =>
  fc
    .tuple(stepsOf([...leaves, call('callee')]), stepsOf([...leaves, call('leaf')]), stepsOf(leaves))
    .map(([steps, callee, leaf]) => {
      const pipelines = { main: { steps, finally: [call('leaf')] }, callee: { steps: callee }, leaf: { steps: leaf } };
      return { entry: 'main', pipelines } as unknown as Plan;
    });

/** Runs a marked plan in one random order. Gives, for each command, whether it was untrusted and whether it had to be. */
function simulate({ pipelines }: Plan, random: () => number) {
  const ran: { untrusted: boolean; exposed: boolean }[] = [];
  let written = false;
  type Task = Generator<void>;
  function* together(tasks: Task[]): Task {
    while (tasks.length > 0) {
      const index = random() % tasks.length;
      // Long turns let one task get far ahead of another.
      for (let turns = 4 ** (random() % 4); turns > 0; turns--) {
        if (tasks[index].next().done) {
          tasks.splice(index, 1);
          break;
        }
        yield;
      }
    }
  }
  function* inTurn(steps: Step[], marked: boolean): Task {
    for (const step of steps) yield* run(step, marked);
  }
  function* run(step: any, marked: boolean): Task {
    yield;
    if (step.kind === 'agent') written = true;
    if (step.kind === 'shell') ran.push({ untrusted: marked || 'afterWrite' in step, exposed: written });
    if (step.kind === 'steps') yield* inTurn(step.steps, marked);
    if (step.kind === 'fold') yield* inTurn([step.do, step.do], marked);
    if (step.kind === 'for_each') yield* together([run(step.do, marked), run(step.do, marked)]);
    if (step.kind === 'parallel')
      yield* together(step.branches.map((each: any) => inTurn(Array(step.onError.retries + 1).fill(each.do), marked)));
    if (step.collect) yield* run(step.collect, marked);
    if (step.kind === 'call') {
      const { steps, finally: cleanUp = [] } = pipelines[step.pipeline];
      yield* inTurn([...steps, ...cleanUp], marked || 'afterWrite' in step);
    }
    if (step.kind !== 'graph') return;
    const done = new Set<string>();
    function* node({ name, needs, join, do: body }: any): Task {
      while (needs.length > 0 && !needs[join ? 'some' : 'every']((need: string) => done.has(need))) yield;
      yield* run(body, marked);
      done.add(name);
    }
    yield* together(step.nodes.map(node));
  }
  Array.from(run(call('main'), false));
  return ran;
}

const seeded = (seed: number) => () => {
  seed = (seed * 48271) % 2147483647;
  return seed >> 8;
};

test('in any order of execution, no command that runs after a write is trusted', () => {
  const seen = new Set<string>();
  const property = fc.property(
    plans([command, command, command, command, writer]),
    fc.integer({ min: 1, max: 1e9 }),
    (given, seed) => {
      const before = JSON.stringify(given);
      const { plan } = analyseTrust(given, grants);
      for (const { untrusted, exposed } of simulate(plan, seeded(seed)))
        seen.add(`${exposed ? 'after' : 'before'}, ${untrusted}`);
      expect(seen).not.toContain('after, false');
      expect(JSON.stringify(given)).toBe(before);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
  expect([...seen]).toEqual(expect.arrayContaining(['after, true', 'before, false']));
});

test('a write takes no trust from what has ended before it, also in a pipeline that is called again', () => {
  const property = fc.property(plans([command]), (given) => {
    expect(analyseTrust(given, grants).plan).toEqual(JSON.parse(JSON.stringify(given)));
    const { main } = given.pipelines;
    const steps = [...main.steps, writer as Step, ...main.steps];
    const { plan } = analyseTrust({ ...given, pipelines: { ...given.pipelines, main: { ...main, steps } } }, grants);
    for (const { untrusted, exposed } of simulate(plan, seeded(1))) expect(untrusted).toBe(exposed);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});
