import { checkProgram } from '../../src/dsl/checks/index.ts';
import { link } from '../../src/dsl/load/link.ts';
import { readDefinition } from '../../src/dsl/load/parse.ts';

const findingsOf = (text: string, file = 'main.dot') =>
  checkProgram(link(readDefinition(text, file))).map(
    ({ severity, line, column, message }) => `${severity} ${line}:${column} ${message}`,
  );
/** The body is line 2. */
const findings = (body: string) => findingsOf(`digraph g { node [handler=noop]\n${body}\n}`);

test.each([
  ['a [prompt="open]', /^error 2:11 This text has no closing quote/],
  ['a [prompt=two words]', /^error 2:20 Expected '=' after words/],
  ['a -- b', /^error 2:3 .*write '->'/],
  ['a [handler=shel]', /^error 2:12 .*Did you mean 'shell'/],
  ['a [max_retries=lots]', /^error 2:16 'max_retries' must be a whole number/],
  ['a [timeout_secs=0]', /^error 2:17 /],
  ['a [goal_gate=maybe]', /^error 2:14 /],
  ['a [deadline_secs=1, deadline_action=skipp]', /^error 2:37 .*Did you mean 'skip'/],
  [String.raw`a -> b [condition="outcome.contains(\"x\") & y"]`, /^error 2:44 .*Expected '&&'/],
  ['a [handler=gate, prompt="looks good?"]', /^error 2:26 .*a test such as/],
  ['a -> b [weight=-1]', /^error 2:16 /],
  ['start -> a -> b -> a', /^error 2:17 The graph has a cycle: a -> b -> a/],
  ['start -> start', /^error .*cycle: start -> start/],
  ['start -> f -> b; f [handler=parallel, converge=start]', /^error 2:48 .*cycle/],
  ['a; b', /^error 2:4 .*no edge leads to a, b/],
  ['f [handler=parallel, converge=jion]; f -> a -> join', /^error 2:31 There is no node 'jion'. Did you mean 'join'/],
  ['{node [handler=parallel, converge=z] f g}; f -> g -> a -> z', /^error 2:46 A branch is one node deep/],
  ['h [handler=human]; h -> a [label=x]; h -> b', /^error 2:40 .*a different label/],
  [String.raw`a [handler=shell, prompt="cat <<'E'\n{input}\nE"]`, /^error 2:38 .*here-document/],
  ['model_stylesheet="node:bb {model: x}"; b', /^error 2:24 .*no node 'bb'/],
  ['unmatched=last; a', /^error 2:11 /],
  ['start; lost', /^warning 2:8 .*unreachable/],
  ['f [handler=parallel, converge=j]; f -> a -> deeper -> j', /^warning .*'deeper' is unreachable/],
  ['a [handler=codergen]', /^warning 2:1 .*no prompt/],
  ['a [goal_gate=true]', /^warning .*no edge/],
  ['a -> b; a -> b', /^warning 2:11 .*repeated/],
  ['a [promt=x, height=2, color=red]', /^warning 2:4 .*Did you mean 'prompt'/],
  ['a [retries_left=3, penwidth=2, tooltip=t]', /^warning 2:4 The attribute 'retries_left' is ignored/],
  ['a [handler=shell, prompt=ls, temperature=0]', /^warning 2:30 .*no meaning on this kind of node/],
  ['node [owner=me]; a -> b', /^warning 2:7 .*'owner'/],
  ['node [cwd=src, owner=me]; a [handler=shell, prompt=ls]; a -> b', /^warning 2:16 .*'owner'/],
  ['a -> b [when=always, style=dashed]', /^warning 2:9 .*'when'/],
  ['rankdir=LR; cwd=src; a', /^warning 2:13 .*'cwd'/],
  ['subgraph cluster_a { label=A; default_model=m; a }', /^warning 2:31 .*no meaning on this subgraph/],
  ['a [handler=codergen, prompt=p, temperature=hot]', /^error 2:44 'temperature' must be a number/],
  [String.raw`a -> b [condition="outcome.status == \"success\""]`, /^warning .*No outcome has the status 'success'/],
])('%s is reported at its place', (body, message) => {
  expect(findings(body).filter((line) => !/unreachable/.test(line) || /unreachable/.test(message.source))).toEqual([
    expect.stringMatching(message),
  ]);
});

test('a byte order mark, CRLF and a code fence move no position', () => {
  const lines = ['', 'digraph {', '  a [handler=shel, prompt=x]', '}'];
  const fenced = `\uFEFF\`\`\`dot${lines.join('\r\n')}\r\n\`\`\`\r\n`;
  expect(findingsOf(fenced, '<definition>')).toEqual(findingsOf(lines.join('\n')));
});

test('YAML that mentions a digraph is still YAML', () => {
  expect(findingsOf('# digraph {\npipeline: digraph\nsteps: [{transform: {value: 1}}]', '<definition>')).toEqual([]);
});
