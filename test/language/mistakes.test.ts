import { describe, expect, test } from '@jest/globals';
import { parse } from '../../src/dsl/index.ts';
import { mistakesIn, pipeline, pointedAt } from './folder.ts';

const COLLECT = 'collect: {transform: {value: pipe}}';

describe('a mistake is reported once, where it is written', () => {
  test.each([
    ['shel: {command: ls}', 'shel:', "Unknown step kind 'shel'. Did you mean 'shell'?"],
    ['shell: {comand: ls}', 'comand', "Unknown key 'comand' in a shell step. Did you mean 'command'?"],
    ['shell: {command: ls, colour: red}', 'colour', 'The keys are command, parse'],
    ['shell: {output: a}', 'shell', "The key 'command' is missing"],
    ['shell: ls', 'ls', 'such as {command: …}'],
    ['shell: {command: echo a, b c}', 'b c', 'a comma ends a value'],
    ['fold: {init: 0, do: [a], output: b}', '[a]', 'write steps:'],
    ['just text', 'just', 'A step must be a mapping'],
    ['{shell: {command: ls}, output: a}', 'output', "keys go inside 'shell'"],
    ['shell: {command: ls, parse: txet}', 'txet', "Did you mean 'text'?"],
    ['shell: {command: ls, timeout: 0}', '0}', 'must be more than 0'],
    ['shell: {command: ls, ok_exit: [0, 256]}', '256', 'at most 255'],
    ['shell: {command: ls, env: {A-B: c}}', 'A-B', 'not the name of a variable'],
    ['shell: {command: ls, retry: {delay: 1}}', 'retry', "'attempts' is missing"],
    ['shell: {command: ! grep x y}', 'grep', 'A lone ! is a YAML tag'],
    ['shell: {command: !exp "ctx.a"}', '!exp', "Did you mean '!expr'?"],
    ['shell: {command: !secret TOKEN}', 'TOKEN', 'cannot hold !secret'],
    [`shell: {command: !expr "'cat <<\\\\'E\\\\'\\\\n' + ctx.a + '\\\\nE'"}`, 'ctx.a', 'here-document'],
    ['tool: {name: t, args: {a: [1, !expr ctx.b]}}', 'ctx.b', 'cannot hold !expr'],
    ['tool: {name: t, args: {a: .inf}}', '.inf', 'not a finite number'],
    ['tool: {name: run_pipeline_inline}', 'run_', 'Use a call step'],
    ['tool: {name: shell, args: {cmd: ls, command: ls}}', 'cmd', "Unknown key 'cmd'"],
    ['agent: {prompt: {ctx.a}}', '{ctx.a}', 'Put it in quotes'],
    ['agent: {prompt: "Look at {item.name}"}', 'item.name', "'item' exists only inside"],
    ['transform: {value: "cuont(pipe)"}', 'cuont', "'count'"],
    ['transform: {value: "1", value: "2"}', 'value: "2"', "The key 'value' is repeated"],
    ['transform: {value: "1", output: ctx.a}', 'ctx.a', 'must be a name'],
    ['transform: {value: *nowhere}', '*nowhere', 'No anchor &nowhere'],
    ['call: {pipeline: other, pass: [ctx.a]}', 'ctx.a', 'pass: {name: EXPRESSION}'],
    ['call: {pipeline: main}', 'main', 'cycle: main -> main'],
    ['ask: {prompt: Go?, timeout: forever}', 'forever', 'a duration such as'],
    [`for_each: {on_error: skip, do: {shell: {command: ls}}, ${COLLECT}}`, 'skip', 'continue, abort or retry(N)'],
    [`for_each: {on_error: abort, do: {transform: {value: acc}}, ${COLLECT}}`, 'acc', "'acc' exists only inside"],
    [`for_each: {on_error: abort, max_failures: 1, do: {fail: {message: x}}, ${COLLECT}}`, 'max_f', 'needs'],
  ])('%s', (step, at, message) => {
    const found = mistakesIn(pipeline('main', step));
    expect(found).toEqual([expect.objectContaining({ line: 3, message: expect.stringContaining(message) })]);
    expect(pointedAt(found[0]!).slice(0, at.length)).toBe(at);
  });
});

test.each([
  ['a plain scalar over two lines', 'ctx.a +\n        ctx.b + nope(1)'],
  ['single quotes with quotes inside', "'''a'' + ''b'' + nope(1)'"],
  ['double quotes with escapes', '"\\"\\u6c34\\U0001F600\\" +\\n\\t\\x20\'水\' \\\n        + nope(1)"'],
  ['a literal block', "|- # ctx\n        'a'\n\n          + nope(1)"],
  ['a folded block with a tag and an anchor', "&a !expr >\n        'a' +\n        nope(1)"],
])('the caret finds its place inside %s', (_, scalar) => {
  const [mistake] = mistakesIn(pipeline('main', `transform:\n      value: ${scalar}`));
  expect(pointedAt(mistake!)).toMatch(/^nope\(1\)/);
});

test('every mistake of a file is reported at once, in reading order', () => {
  const text = `schema: Review
fields:
  passed: {type: boolean}
---
pipeline: main
inputs: {doc: {type: string}}
steps:
  - agent: {prompt: "Read {ctx.dco}", schema: Reveiw, ouput: review}
  - trnsform: {value: "1", output: one}
  - transform: {value: "review.passed + one +"}
  - transform: {value: "[review, one, item]"}
`;
  expect(mistakesIn(text).map(({ line, column }) => `${line}:${column}`)).toEqual([
    '3:18',
    '8:32',
    '8:47',
    '8:55',
    '9:5',
    '10:46',
    '11:39',
  ]);
  expect(() => parse(text, { file: 'a b.yaml' })).toThrow(
    /^a b\.yaml:3:18: 'type' must be one of bool.*\na b\.yaml:8:32:/,
  );
});

test('a mistake in an anchored step is reported once, however often it is repeated', () => {
  expect(mistakesIn(pipeline('main', '&a {transform: {value: "1 +"}}', '*a', '*a'))).toHaveLength(1);
});

test('a flood of mistakes on one long line gives a short error whose carets are still right', () => {
  const text = `pipeline: main\nsteps: [${'{transform: {value: nope(1)}}, '.repeat(2000)}]`;
  const found = mistakesIn(text);
  expect(found).toHaveLength(100);
  for (const mistake of found) expect(pointedAt(mistake)).toMatch(/^nope/);
  expect(JSON.stringify(found).length).toBeLessThan(100_000);
  expect(() => parse(text)).toThrow(/^(.*\n){20}… and more$/);
});

test('a cycle of schemas is spelt out', () => {
  const schema = (name: string, next: string) => `schema: ${name}\nfields: {a: {type: ref, schema: ${next}}}\n---\n`;
  const [mistake] = mistakesIn(schema('A', 'B') + schema('B', 'A') + pipeline('main', 'transform: {value: 1}'));
  expect(mistake).toMatchObject({ line: 5, message: expect.stringContaining('A -> B -> A') });
});

test.each([
  ['pipeline: main\nsteps:\n  - shell:\n      command: |\n\t\tls\n', 5, 'a tab'],
  ['pipeline:\u00a0main\nsteps: []\n', 1, 'no-break'],
  ['```yaml\npipeline: main\nsteps: []\n```\n', 1, 'code fence'],
  ['// exported\n{"pipeline": "main"}\n', 1, 'JSON has no comments'],
  ['p\0i\0p\0e\0', 1, 'UTF-16'],
])('what cannot be seen in %j is named', (text, line, cause) => {
  expect(mistakesIn(text)[0]).toMatchObject({ line, message: expect.stringContaining(cause) });
});
