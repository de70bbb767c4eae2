import { describe, expect, test } from '@jest/globals';
import type { Diagnostic } from '../../src/common/errors.ts';
import type { Catalog } from '../../src/dsl/checks/catalog.ts';
import { planRequest } from '../../src/project/pipelines/plan-request.ts';
import { validatePipelines } from '../../src/project/pipelines/validate.ts';
import type { RunRequest } from '../../src/protocol/request.ts';
import { folderWith, pipeline, pointedAt } from './folder.ts';

const COLLECT = 'collect: {transform: {value: pipe}}';
const { project } = folderWith({
  'pipelines/reader.yaml': pipeline('reader', 'transform: {value: ctx.doc}'),
  'pipelines/typed.yaml': `inputs: {a: {type: number}, b: {type: number, default: 1}}\n${pipeline('typed', 'transform: {value: a + b}')}`,
  'pipelines/trusted.yaml': pipeline(
    'trusted',
    'agent: {prompt: Hi, identity: admin}',
    'call: {pipeline: reader, pass: {doc: 1}}',
  ),
});

const catalog: Catalog = {
  tools: [
    {
      name: 'file__read',
      aliases: ['read_file'],
      inputSchema: {
        properties: { path: { type: 'string' }, limit: { type: 'integer' } },
        required: ['path'],
        additionalProperties: false,
      },
    },
  ],
  isUnchecked: (tool) => tool.startsWith('github__'),
  models: ['default', 'strong'],
  identities: ['admin', 'reviewer'],
};

function brief(diagnostics: Diagnostic[]): string[] {
  return diagnostics.map((each) => `${each.severity} at ${/^[\w{]*/.exec(pointedAt(each))}: ${each.message}`);
}

async function launch(order: RunRequest): Promise<string[]> {
  const planned = planRequest(project, order, async () => catalog);
  return brief(await planned.then(({ warnings }) => warnings).catch((error) => error.details.diagnostics));
}

const findings = (...steps: string[]) =>
  launch({ definition: pipeline('main', ...steps), input: { doc: 1, none: [] } });
const only = (pattern: RegExp) => [expect.stringMatching(pattern)];

describe('a store that nothing sets', () => {
  test.each([
    'transform: {value: "1 + ctx.dco"}',
    'transform: {value: "get(dco, \'a\')"}',
    'agent: {prompt: "Read {ctx.dco}"}',
    'transform: {value: 1, if: dco}',
    'call: {pipeline: reader, pass: [doc, dco]}',
    `for_each: {over: pipe, on_error: abort, do: {transform: {value: dco}}, ${COLLECT}}`,
  ])('refuses the launch in %s', async (step) => {
    expect(await findings(step)).toEqual(only(/^error at dco: Neither .* Did you mean 'doc'\?/));
  });

  test.each([
    'transform: {value: "doc or dco"}',
    'transform: {value: "get(ctx, \'doc\', dco)"}',
    'transform: {value: "map(none, x -> dco)"}',
    'transform: {value: dco, if: "false"}',
    'fold: {over: none, init: 0, do: {transform: {value: dco}}, output: a}',
    `parallel: {on_error: continue, branches: {a: {transform: {value: dco}}}, ${COLLECT}}`,
    'match: {on: doc, cases: {2: {pipeline: reader, pass: [doc, dco]}}}',
  ])('is only a warning where the run could succeed: %s', async (step) => {
    expect(await findings(step)).toEqual(only(/^warning at dco/));
  });

  test('includes one that is set later, or only inside another step', async () => {
    const inner = 'steps: [{transform: {value: 1, output: inner}}]';
    expect(await findings(inner, 'transform: {value: inner}')).toEqual(only(/^error at inner.*nested in another/));
  });

  test('includes one that a callee is not passed', async () => {
    expect(await findings('call: {pipeline: reader}')).toEqual(only(/^error at doc: .* the 'pass' in main sets 'doc'/));
    expect(await findings('call: {pipeline: typed}')).toEqual(only(/^error at typed: 'typed' needs the input 'a'/));
  });

  test("is none of the names that the engine sets, nor one that the author's own fail step guards", async () => {
    const definition = `${pipeline(
      'main',
      'fail: {message: Give a token, if: "not get(ctx, \'token\')"}',
      'fold: {init: token, until: "acc and last", do: {transform: {value: "[item, run.id]", output: last}}, output: a}',
      'parallel: {branches: {b: {call: {pipeline: typed, pass: [a]}}}, collect: {transform: {value: "[b, dropped]"}}}',
    )}finally: [{transform: {value: "[error, ctx.a]"}}]`;
    expect(await launch({ definition })).toEqual([]);
  });

  test('is for validate an error only if inputs are declared, and item is fine in a callee that is passed it', async () => {
    const { project } = folderWith({
      'pipelines/open.yaml': pipeline('open', 'transform: {value: doc, output: review}', 'transform: {value: reveiw}'),
      'pipelines/closed.yaml': `inputs: {}\n${pipeline('closed', 'transform: {value: doc}')}`,
      'pipelines/each.yaml': pipeline('each', 'transform: {value: item}'),
      'pipelines/loop.yaml': pipeline('loop', 'fold: {init: 0, do: {call: {pipeline: each, pass: [item]}}, output: a}'),
    });
    expect(brief((await validatePipelines(project, [])).diagnostics)).toEqual([
      expect.stringMatching(/^error at doc/),
      expect.stringMatching(/^warning at reveiw.*Did you mean 'review'/),
    ]);
  });
});

describe('names from outside the file', () => {
  test.each([
    ['tool: {name: file_read}', /^error at file_read: Unknown tool.*'file__read'/],
    ['tool: {name: read_file, args: {pth: a}}', /^error at pth: .*Did you mean 'path'/],
    ['tool: {name: read_file, args: {limit: 1}}', /^error at args: .*needs the argument 'path'/],
    ['tool: {name: read_file, args: {path: a, limit: ten}}', /^error at ten: 'limit' must be of type integer/],
    ['agent: {prompt: Hi, model: strnog}', /^error at strnog: .*'strong'/],
    ['agent: {prompt: Hi, identity: reveiwer}', /^error at reveiwer: .*'reviewer'/],
    ['agent: {prompt: Hi, capabilities: {tools: ["web__*", red_file]}}', /^error at red_file: .*'read_file'/],
    ['call: {pipeline: raeder}', /^error at raeder: .*'reader'/],
  ])('%s is refused', async (step, pattern) => {
    expect(await findings(step)).toEqual(only(pattern));
  });

  test('a tool that cannot be known is taken on trust', async () => {
    expect(await findings('tool: {name: github__get_issue, args: {any: 1}}')).toEqual([]);
  });
});

describe('warnings', () => {
  test.each([
    [['tool: {name: read_file, args: {path: "docs/{ctx.doc}.md"}}'], /^warning at \{ctx: .*write an !expr/],
    [[`shell: {command: "'ls ' + ctx.doc"}`], /without the tag !expr/],
    [['tool: {name: read_file, args: {path: ctx.doc}}'], /without the tag !expr/],
    [['shell: {command: date, output: day}', `transform: {value: "'on ' + day"}`], /^warning at day: .*'parse: text'/],
    [['agent: {prompt: "Read {doc}"}'], /^warning at \{doc: .*stays as it is/],
    [['agent: {prompt: "Read {ctx.doc + 1}"}'], /^warning at \{ctx: .*stays as it is/],
    [['agent:\n      prompt: Review issue #12'], /starts a comment/],
  ])('%j gets one', async (steps, pattern) => {
    expect(await findings(...steps)).toEqual(only(pattern));
  });

  test.each([
    `agent: {prompt: 'Give {doc: 1}, {other} or \\{ctx.doc} for {ctx.doc}'}`,
    'steps: [{shell: {command: date, parse: text}}, {transform: {value: "\'on \' + pipe"}}]',
  ])('%s gets none', async (step) => {
    expect(await findings(step)).toEqual([]);
  });

  test.each([
    ['command: "make | tee log"', 1],
    ['command: "make\\nmake install"', 1],
    ['command: "make | tee log", strict: true', 0],
    ["command: \"cat <<'END' > out\\nit's a | b\\nEND\\n\"", 0],
    ['command: "cat <<END | wc\\na\\nEND"', 1],
    ['command: "cat <<END\\na\\nEND\\nmake"', 1],
    ['command: "set -eu\\nmake\\nmake install"', 0],
    ['command: "echo ${pipe} \'a|b\' ||\\n true\\n"', 0],
  ])('for {%s}, validate suggests strict %d times and a launch never', async (body, times) => {
    const { project } = folderWith({ 'pipelines/a.yaml': pipeline('a', `shell: {${body}}`) });
    const { diagnostics } = await validatePipelines(project, ['a']);
    expect(brief(diagnostics)).toEqual(Array(times).fill(expect.stringMatching(/^warning.*'strict: true'/)));
    expect(await findings(`shell: {${body}}`)).toEqual([]);
  });

  test("a near miss of a schema's field gets one, also through a loop, and another field gets none", async () => {
    const definition = `schema: R\nfields: {rows: {type: list, of: {type: object, fields: {passed: {type: bool}}}}}\n---\n${pipeline(
      'main',
      'agent: {prompt: Hi, schema: R, output: r}',
      `for_each: {over: r.rows, on_error: abort, do: {agent: {prompt: "{item.pased} {item.extra}"}}, ${COLLECT}}`,
    )}`;
    expect(await launch({ definition })).toEqual(only(/^warning at pased: .*'passed'/));
  });
});

describe('a definition sent over MCP', () => {
  const sent = (definition: string, more: RunRequest = {}) => launch({ definition, origin: 'mcp', ...more });

  test('is untrusted, where the registered pipelines that it calls are not', async () => {
    const definition = `\`\`\`yaml\n${pipeline('main', 'call: {pipeline: trusted}')}\`\`\`\n`;
    const { plan } = await planRequest(project, { definition, origin: 'mcp' });
    expect(plan.pipelines.main).toMatchObject({ untrusted: true, steps: [{ at: { line: 4 } }] });
    expect(plan.pipelines.trusted).not.toHaveProperty('untrusted');
  });

  test("may take only its launcher's identity, at any depth and in any file", async () => {
    const files = { 'b.yaml': pipeline('b', 'steps: [{steps: [{agent: {prompt: Hi, identity: admin}}]}]') };
    const definition = pipeline('main', 'call: {pipeline: b}');
    expect(await sent(definition, { files, identity: 'reviewer' })).toEqual(only(/^error at admin: .*'reviewer'/));
    expect(await sent(definition, { files, identity: 'admin' })).toEqual([]);
  });

  test('may not read a secret', async () => {
    expect(await sent(pipeline('main', 'shell: {command: env, env: {A: !secret KEY}}'))).toEqual(only(/^error at KEY/));
  });

  test('may not replace what a registered pipeline calls', async () => {
    const files = { 'r.yaml': pipeline('reader', 'transform: {value: 1}') };
    expect(await sent(pipeline('main', 'call: {pipeline: trusted}'), { files })).toEqual(only(/may not replace/));
  });
});
