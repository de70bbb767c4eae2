import { expect, test } from '@jest/globals';
import { checkCommand } from '../../src/dsl/command/check.ts';
import { build, expressionOf } from './commands.ts';

test.each([
  ["cat <<'EOF'\n§\nEOF", /quoted here-document/],
  ['cat <<\\EOF\n§\nEOF', /quoted here-document/],
  ['cat <<§\ntext', /delimiter/],
  ['echo ${§}', /name of a variable/],
  ['echo `echo \\§`', /inside backticks/],
  ["echo $'it\\'s' §", /read differently/],
  ...['"§', '\\§', '}§', '$(§)'].map((inside) => [`echo "\${u:-'${inside}'}"`, /read differently/] as const),
  [`echo "\${u:-it's}" §`, /read differently/],
  ['[[ -z a || § == b ]]', /two tests/],
])('%j is refused when it is checked and when it is built', (code, message) => {
  const expression = expressionOf(code);
  const offset = expression.indexOf('ctx.x');
  expect(checkCommand(expression)).toEqual([{ message: expect.stringMatching(message), offset }]);
  expect(() => build(expression, { x: 'a' })).toThrow(message);
});

test('a command too deep to follow is refused', () => {
  expect(checkCommand(expressionOf(`${'$('.repeat(50_000)}§`))[0]?.message).toMatch(/deeper than the limit/);
});

test('every alternative of an or is checked', () => {
  expect(checkCommand(`(a and 'cat <<E' or "cat <<'E'") + '\\n' + x + '\\nE'`)).toHaveLength(1);
});

test.each([
  'echo $((§ + 1))',
  'echo "$[§]"',
  'cat <<E\n$((§))\nE',
  '(( § > 1 ))',
  'for ((i = 0; i < §; i++)); do :; done',
  'let n=§',
  '[[ 1 -lt "§" ]]',
  'declare -i n=§',
  'echo ${v:§} ',
  'echo "${a[§]}"',
  'a[ § ]=1',
  'a=([§]=1)',
  'n=§; m="$n"; echo $((m))',
  'echo >&§',
])('%j takes only an integer', (code) => {
  expect(build(expressionOf(code), { x: '12' }).untrusted).toBe(false);
  for (const x of ['a[$(id)]', '', '1.5', '010', '1\n']) {
    expect(() => build(expressionOf(code), { x })).toThrow(/must be an integer/);
  }
});

test.each([
  '§ --help',
  './bin/§',
  'A=1 2>/dev/null "§"',
  'true && { §; }',
  'if true; then §; fi',
  'case a in a) §;; esac',
  'echo "$(§)"',
  '$(echo §)',
  'c=§; $c',
  'for c in §; do "$c"; done',
  'env -u A B=1 timeout -s KILL 5 §',
  'find . -exec § {} +',
  'eval echo §',
  "trap 'rm §' EXIT",
  "/bin/sh -c 'echo §'",
  'bash -eo pipefail -c §',
  'xargs -n 1 sh -c "echo §"',
  '. §',
  'echo § | tr a b |\n sh',
  '{ echo §; } | bash -s',
  'sh <<E\necho §\nE',
  'python3 -c "print(§)"',
  'export §=1',
])('%j runs data as code', (code) => {
  expect(build(expressionOf(code), { x: 'a' }).untrusted).toBe(true);
});

test.each([
  'A=§ env B=§ timeout § ls § > §',
  'command -v §',
  `sh -c 'echo "$1"' _ §`,
  'bash ./build.sh §',
  'echo § | sh ./filter.sh',
  "cd § && sh <<'E'\nls\nE",
  'python3 -c "import sys" §',
  'export A=§; for f in §; do cat "$f"; done',
  'case § in §) ;; esac',
  'echo eval §',
])('%j only hands data on', (code) => {
  expect(build(expressionOf(code), { x: 'a' }).untrusted).toBe(false);
});

test('a lone value is the script itself, and is untrusted', () => {
  const expression = "ctx.cmd or 'make test'";
  expect(build(expression, { cmd: 'a | b' })).toEqual({ script: 'a | b', variables: {}, untrusted: true });
  expect(build(expression, { cmd: '' })).toEqual({ script: 'make test', variables: {}, untrusted: false });
});

test.each([
  ['a number', "'echo ' + x", 3, /Use str\(\)/],
  ['a list as the command', 'x', ['ls'], /A command needs a string/],
  ['a NUL', "'echo ' + x", 'a\0b', /NUL/],
  ['a value of more bytes than the limit', "'echo ' + x", '水'.repeat(41_000), /limit of 120 KiB/],
  ['too many words', "'echo ' + join(x, ' ')", Array(100_000).fill('word'), /100000 values .* limit of 10000 values/],
  ['too much text', "'echo ' + join(x, ' ')", Array(9).fill('x'.repeat(100_000)), /limit of 800 KiB in all/],
])('%s is a clear error', (_, expression, x, message) => {
  expect(() => build(expression, { x })).toThrow(message);
});
