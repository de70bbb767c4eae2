import fc from 'fast-check';
import { checkProgram } from '../../src/dsl/checks/index.ts';
import { chooseEdge } from '../../src/dsl/dot/attractor/condition.ts';
import { reportInReply } from '../../src/dsl/dot/attractor/report.ts';
import { link } from '../../src/dsl/load/link.ts';
import { readDefinition } from '../../src/dsl/load/parse.ts';
import { shareRoom } from '../../src/workflows/steps/dot/attractor/summary.ts';

const findingsOf = (text: string, file = 'main.dot') =>
  checkProgram(link(readDefinition(text, file))).map(
    ({ severity, line, column, message }) => `${severity} ${line}:${column} ${message}`,
  );
const stepOf = (text: string, file = 'main.dot'): any => readDefinition(text, file).pipeline?.steps[0];
const ENDS = 'start [shape=Mdiamond]; exit [shape=Msquare]';
/** The body is line 2. */
const graph = (body: string) => `digraph g { dialect=attractor; ${ENDS}\n${body}\n}`;

describe('the dialect of a file', () => {
  const dialectOf = (body: string, file?: string) => {
    const step = stepOf(`digraph { ${ENDS}; start -> a -> exit; ${body} }`, file);
    return step && (step.attractor ? 'attractor' : 'qanat');
  };

  test.each([
    ['goal="Ship it"', 'attractor'],
    ['a [tool_command=make]', 'attractor'],
    ['a [script=make]', 'attractor'],
    ['a -> a [condition="outcome=fail"]', 'attractor'],
    ['model_stylesheet=".coding { model: x }"', 'attractor'],
    ['a [shape=hexagon]; a -> b [label="[A] Approve"]', 'attractor'],
    ['dialect=attractor; a [timeout_secs=1]', 'attractor'],
    ['a [prompt=x]', 'qanat'],
    ['a [goal_gate=true, timeout_secs=5]', 'qanat'],
    ['a [goal_gate=true, shape=parallelogram, prompt=make]', 'qanat'],
    ['dialect=qanat; a [goal_gate=true]', 'qanat'],
  ])('%s is %s', (body, dialect) => expect(dialectOf(body)).toBe(dialect));

  test('the extension .fabro decides', () => expect(dialectOf('a [prompt=x]', 'a.fabro')).toBe('attractor'));

  test.each([
    ['goal=x; a [handler=shell]', /'goal' belongs to the Attractor dialect.*'handler' in line 1 to Qanat's/],
    ['a [goal_gate=true]', /'goal_gate' means one thing/],
    ['a [shape=hexagon]', /'shape=hexagon' means one thing/],
    ['a [prompt="@plan.md"]', /'prompt' means one thing/],
  ])('%s asks for dialect', (body, message) => {
    const findings = findingsOf(`digraph { ${ENDS}; start -> a -> exit; ${body} }`);
    expect(findings).toEqual([expect.stringMatching(message)]);
    expect(findings[0]).toContain('Add dialect="qanat" or dialect="attractor"');
  });
});

test.each([
  ['a [shape=house]; start -> a', /^error 2:10 Qanat does not run shape=house/],
  ['a [shape=trapezium]; start -> a', /^error 2:10 .*shape=trapezium, which is a loop of kilroy/],
  ['a [type=tol]; start -> a', /^error 2:9 .*Did you mean 'tool'/],
  ['a [type=tool]; start -> a', /^error 2:1 .*no 'tool_command'/],
  ['a [shape=Mdiamond]; start -> a', /^error 2:1 The graph has two starts/],
  ['start -> exit [condition="outcome=a & b=c"]', /^error 2:27 .*'&&'/],
  ['start -> exit [condition="outcome=a &&"]', /^error 2:39 .*a test such as outcome=success/],
  ['start -> exit [condition="n > few"]', /^error 2:27 .*needs a number/],
  ['start -> exit [condition="n matches \\"(\\""]', /^error 2:27 .*regular expression/],
  ['model_stylesheet="* {llm_model small}"', /^error 2:22 .*property: value/],
  ['model_stylesheet="* {a: b} }"', /^error 2:28 .*Expected a rule/],
  ['model_stylesheet="* {backend: cli}"', /^warning 2:22 The property 'backend' is ignored/],
  ['start -> exit [fidelity=ful]', /^error 2:25 .*Did you mean 'full'/],
  ['h [shape=hexagon]; start -> h', /^error 2:1 .*it has none/],
  ['h [shape=hexagon]; start -> h; h -> {start exit} [label=Go]', /^error 2:1 Two edges offer the choice 'Go'/],
  ['h [shape=hexagon, default_choice=no]; start -> h -> exit', /^error 2:34 'default_choice' must be/],
  ['node [label=x]; f [shape=component]; start -> f -> {a b}', /^error 2:17 The branches of 'f' never meet/],
  ['node [label=x]; f, g [shape=component]; start -> f -> {a b} -> j; a -> g -> {b j}', /^error 2:17 .*cannot fan out/],
  ['"a@2" [label=x]; start -> "a@2"', /^error 2:1 .*may not end in @/],
  ['node [label=x]; start -> {a b}', /^warning 2:23 Only one of the edges/],
  ['retry_target=exti', /^warning 2:14 There is no node 'exti'. Did you mean 'exit'/],
  ['a [label=x, goal_gaet=true]; start -> a', /^warning 2:13 .*Did you mean 'goal_gate'/],
  ['a [tool_command="#!/bin/bash\\necho $goal"]; start -> a', /^error 2:36 A command that starts with #!/],
])('%s', (body, message) => {
  const findings = findingsOf(graph(body)).filter((line) => !line.includes('unreachable'));
  expect(findings.filter((line) => !/'g'/.test(line) || message.test(line))).toEqual([expect.stringMatching(message)]);
});

test('a stylesheet ranks *, shape, class and id, a later rule wins a tie, and the node wins over all', () => {
  const sheet = `#d {model: id} .loop-a {model: sub} .x, .y {llm_model: class} .y {llm_model: later}
    tab {model: shape; reasoning_effort: high} * {model: any}`;
  const { nodes } = stepOf(
    graph(`model_stylesheet="${sheet}"; node [prompt=p]; a; b [shape=tab]; c [shape=tab, class="x, y"]; d [class=x]
      e [class=x, llm_model=own]; subgraph { label="Loop A"; f }`),
  );
  const agents = nodes.slice(2).map((node: any) => node.do.work.brief.agent);
  expect(agents.map(({ model }: any) => model)).toEqual(['any', 'shape', 'later', 'id', 'own', 'sub']);
  expect(agents[2].settings).toEqual({ reasoning: 'high' });
});

test.each([
  ['outcome=succeeded', true],
  ['outcome = "SUCCESS" && context.n=3', true],
  ['outcome!=success || preferred_label=Needs work (soon)', true],
  ['context.missing= && missing!=x', true],
  ['context.on && !off && !missing', true],
  ['n>=3 && n<=3 && n>2.5 && !(n<3) && !(missing<1)', true],
  ['context.tool_stdout=#1 done', true],
  ['!tool.output contains "done"', false],
  ['tool.output matches "^#\\\\d"', true],
  ['deep.key=1', true],
  ['context.n=3.0', false],
])('the condition %s is %s', (condition, holds) => {
  const context = { n: 3, on: true, off: 'false', 'tool.output': '#1 done', deep: { key: 1 } };
  const edge = chooseEdge(
    [{ to: 'a', weight: 0, condition }],
    { outcome: 'success', label: 'Needs work (soon)' },
    context,
  );
  expect(edge !== undefined).toBe(holds);
});

test('an edge is chosen by condition, label, suggestion, weight and name, in whatever order the edges are written', () => {
  const name = fc.constantFrom('a', 'b', 'c', 'd');
  const edge = fc.record({
    to: name,
    weight: fc.integer({ min: -2, max: 2 }),
    condition: fc.constantFrom(undefined, undefined, 'outcome=success', 'outcome=fail'),
  });
  const some = fc.option(name, { nil: undefined });
  const property = fc.property(
    fc.uniqueArray(edge, { selector: ({ to }) => to }),
    some,
    fc.array(name),
    (given, label, suggested) => {
      const edges = given.map((each) => ({ ...each, label: `[K] ${each.to.toUpperCase()} ` }));
      const rankOf = ({ to, weight, condition }: (typeof edges)[0]) => {
        if (condition) return [0, -weight];
        if (to === label) return [1, 0];
        return suggested.includes(to) ? [2, suggested.indexOf(to)] : [3, -weight];
      };
      const [expected] = edges
        .filter(({ condition }) => condition !== 'outcome=fail')
        .sort((x, y) => rankOf(x)[0] - rankOf(y)[0] || rankOf(x)[1] - rankOf(y)[1] || x.to.localeCompare(y.to));
      expect(chooseEdge(edges, { outcome: 'success', label, suggested }, {})).toBe(expected);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('no text makes the reader throw', () => {
  const word = fc.constantFrom(
    ...'outcome = != ! ( ) && || \\" \' a # { } : ; * . contains matches < $goal @'.split(' '),
    ' ',
  );
  const property = fc.property(
    fc.array(word),
    fc.constantFrom('condition', 'model_stylesheet', 'tool_command'),
    (words, key) => {
      const attribute = `${key}="${words.join('')}"`;
      const findings = findingsOf(graph(`${attribute}; a [${attribute}]; start -> a [${attribute}]`));
      expect(findings.every((line) => /^(error|warning) [12]:\d+ /.test(line))).toBe(true);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test.each([
  ['Done.', undefined],
  ['The server gave {"status": 200}.', undefined],
  ['I wrote `return {status: "ok", outcome: x}` there.', undefined],
  ['Draft: {"outcome": "success"}. But:\n```json\n{"outcome": "Failed"}\n```', 'fail'],
  ['{"status": "partially_succeeded"} and the file has {"a": 1}', 'partial_success'],
  ['{"context_updates": {"a": "}"}}', 'success'],
])('the outcome of the reply %j is %s', (reply, outcome) => expect(reportInReply(reply).report?.outcome).toBe(outcome));

test('a broken report at the end of a reply is no success, and an agent cannot answer for a person', () => {
  expect(() => reportInReply('No. {"outcome": "fail",}')).toThrow('is not JSON');
  const updates = { 'human.gate.selected': 'A', human: { gate: { selected: 'A' } }, kept: 1 };
  expect(reportInReply(JSON.stringify({ context_updates: updates })).report?.updates).toEqual({ kept: 1 });
});

test('texts share their room, and short ones stay whole', () => {
  const property = fc.property(fc.array(fc.string({ maxLength: 300, size: 'max' }), { maxLength: 8 }), (texts) => {
    const cut = shareRoom(texts, 400);
    expect(cut.join('').length).toBeLessThanOrEqual(400);
    for (const [index, text] of texts.entries()) if (text.length <= 50) expect(cut[index]).toBe(text);
  });
  fc.assert(property, { seed: 1 });
});
