/** All that a model needs to write a definition. Tests run both examples. */
import { FUNCTIONS } from '../dsl/expression/functions.ts';

export const YAML_EXAMPLE = `pipeline: sizes
inputs: {files: {type: list, of: {type: string}}}
steps:
  - for_each:
      over: ctx.files
      on_error: abort
      do: {shell: {command: !expr "'wc -c < ' + item"}}
      collect: {transform: {value: "sum(pipe)"}}
      output: bytes
  - transform: {value: "'Total: ' + str(ctx.bytes)"}`;

export const DOT_EXAMPLE = `digraph greet { start [handler=shell, prompt="echo hello"]; loud [handler=shell, prompt="tr a-z A-Z"]; start -> loud }`;

/** Enough for most pipelines. Some clients show only the first 2 KB of a description, and this ends within them. */
export const ESSENTIALS = `YAML: \`pipeline: NAME\`, \`steps: [STEP]\`. A STEP has one key (? = optional):
transform: {value: EXPR}
shell: {command: ARG, schema?}
tool: {name, args?: {KEY: ARG}, schema?}
agent: {prompt: TEMPLATE, tools?: [NAME], schema?}
call: {pipeline: REGISTERED_NAME, pass?: [STORE]}
match: {on: EXPR, cases: {LABEL: {pipeline, pass?}}, default?: {pipeline, pass?}}
fold: {over: EXPR, init: EXPR, do: STEP, output}
for_each: {over: EXPR, on_error: abort|continue|retry(N), do: STEP, collect: STEP}
parallel: {branches: {NAME: STEP}, collect: STEP}
Any body takes \`if: EXPR\` and \`output: STORE\`.
EXPR reads pipe (the previous result; in collect, all results), ctx.STORE (inputs and outputs), item, acc. It has 'text', numbers, [lists], {maps}, a.b, + - * /, == != < <= > >=, and or not, map|filter|all|any|find(list, x -> EXPR), count, sum, join(list, sep), get(map, 'a.b', default), str. No indexing, no ternary, no implicit conversion. Quote every EXPR; a string inside needs its own quotes.
ARG is a literal, or !expr "EXPR" as a whole value. Only a TEMPLATE fills in {ctx.a.b}, {pipe}, {item}.
Commands get pipe as JSON on stdin, run sandboxed with no network, and their stdout is decoded if it is JSON.
Example, for input {"files": ["a.txt"]}:
${YAML_EXAMPLE}`;

const MORE_FUNCTIONS = Object.entries(FUNCTIONS)
  .filter(([name]) => !['count', 'sum', 'join', 'str', 'sort'].includes(name))
  .map(([, { usage }]) => usage)
  .join(', ');

export const DETAILS = `More steps:
steps: [STEP] (a sequence as one step)
fail: {message: TEMPLATE}
repeat: {do: STEP, until: EXPR, max: ROUNDS or timeout: 5m, init?: EXPR, every?: 10s} (the result of do is the next acc)
sleep: {for: 5m} or {until: TIME} (passes pipe on)
wait: {event: TYPE, key?: ARG, timeout?: 1h} (gives the payload of \`qanat emit\`)
ask: {prompt: TEMPLATE, choices?: [TEXT], schema?} (a person answers; you cannot)
graph: {nodes: {NAME: {do: STEP, needs?: [NAME], if?: EXPR}}, result?: EXPR} (a DAG; a node's result is the store of its name)
More keys:
- Any step: label: TEMPLATE (its name in errors and status), undo: STEP (runs if the pipeline fails later; pipe is the step's result), concurrency: {key: ARG, limit?} (a lock among definitions sent over MCP).
- Pipeline: description, inputs: FIELDS, env: {KEY: ARG}, timeout, concurrency, finally: [STEP].
- shell, tool, agent: timeout: 90s, retry: {attempts, delay}, cache: true or {key?: EXPR, sources?: [PATH], ttl?: 1h} (keeps the result for later runs). shell, tool: idempotent: true (safe to repeat).
- shell: parse: text|lines|json|jsonl|csv|yaml|full, encoding, ok_exit: [CODE], env: {KEY: ARG}, stdin: ARG.
- agent: model, system: TEMPLATE, examples: [{user, assistant}], temperature, reasoning: off|low|medium|high, max_output_tokens, max_turns, attach: [PATH] (images, PDFs), conversation: NAME (steps with one name go on with one conversation).
- agent, steps, call: isolate: true (runs in a git worktree; gives {result, diff, files}).
- fold, for_each: items: [LITERAL] in place of over. fold: until: EXPR. for_each: max_parallel, rate: 20/s, max_failures. parallel: on_error.
More functions: ${MORE_FUNCTIONS}, sort(list[, x -> key]), group_by(list, x -> key). \`c and a or b\` chooses, if a is truthy. Dates: date_format(date_add(run.started_at, '-7d'), 'YYYY-MM-DD').
\`schema: NAME\` checks a result against another document of the same text, set off by a \`---\` line: \`schema: NAME\`, \`fields: FIELDS\`. FIELDS is {NAME: TYPE}; TYPE is {type: bool|string|number|integer|any}, {type: enum, values: [...]}, {type: list, of: TYPE}, {type: object, fields: FIELDS} or {type: ref, schema: NAME}. A TYPE also takes required: false, nullable: true, min, max, pattern and description.
Tools (arguments -> fields of the result): file__read(path, parse?: json|jsonl|csv|yaml) -> content, or with parse data; file__write(path, content) or file__write(path, data) in the format of the extension; file__edit(path, old_string, new_string); file__delete(path); file__list(path) -> entries; file__glob(pattern) -> matches; file__grep(pattern, path?) -> matches; git__apply(diff); web__fetch(url, query?, method?, json?) -> content, data, headers; web__search(query) -> results; SERVER__TOOL for the project's MCP servers.
Rules:
- The run's output is its last step's result. A failed step, a non-zero exit or a missing path fails the run.
- Outputs inside do, branches and steps stay inside. A callee sees only pipe and what pass names. Items and branches do not see each other; collect gets a list (for_each) or a map by branch (parallel). In a fold, the result of do is the next acc.
- In a !expr command only the string literals are code. Every other value stays one word, so do not quote or escape it.
- An agent gives text, or with a schema a map. Unless it names tools, it may only read files. With tools: [] it has none, which is cheapest.
- Commands, file tools and agents can write only in the run's folder (the EXPR run.dir), unless the user started this server as \`qanat mcp --allow-writes\`. That folder is removed after the run, so return what you need.
- A literal command that starts with #! runs under that program. Give it values in env.
- Refused: !secret, !file, untrusted: false, provider_options, notify, a coding agent as a model, an agent's identity other than yours, cwd or queue on a call, workflow and activity steps, a tool that launches pipelines, a tool that you may not use.
DOT is taken too. A node is an agent with a prompt, unless its handler is shell, gate, noop, human, parallel or dynamic_parallel. The run begins at the node \`start\` with the input \`input\`; each node gets the text of the one before, and follows one edge, which may have condition="outcome.status == \\"pass\\"". Example:
${DOT_EXAMPLE}
So is the Attractor dialect, which may loop: a start node with shape=Mdiamond, an exit with shape=Msquare, agents with a prompt, commands with tool_command, and edges with condition="outcome=success".`;
