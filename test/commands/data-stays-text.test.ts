import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { checkCommand } from '../../src/dsl/command/check.ts';
import { type Command, quoteCommand } from '../../src/dsl/command/quote.ts';
import { build, expressionOf } from './commands.ts';

const folder = mkdtempSync(join(tmpdir(), 'qanat-commands-'));
// A glob that got loose would match this file.
writeFileSync(join(folder, 'bait'), '');
afterEach(() => expect(readdirSync(folder)).toEqual(['bait']));
afterAll(() => rmSync(folder, { recursive: true }));

function run(shell: string, { script, variables }: Command): string {
  const env = { PATH: process.env.PATH, ...variables };
  const { stdout, stderr } = spawnSync(shell, ['-c', script], {
    cwd: folder,
    env,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  return stdout + stderr;
}

const FRAGMENTS = [
  ...`'"\`$\\*?[]{}()<>|&;#~!=% \t\n\r-a水🌊`,
  ...['$(touch ran)', '`touch ran`', '; touch ran;', 'a[$(touch ran)]', '$PATH', '${_q1}', '\nEOF\n', '\\\n', "'\\''"],
];
const hostile = fc.array(fc.constantFrom(...FRAGMENTS), { maxLength: 10 }).map((pieces) => pieces.join(''));

/** Code, and what it prints, with § for the datum in both. */
const PLACES = [
  ['printf "<%s>" §', '<§>'],
  ['printf "<%s>" a§b§ §#c', '<a§b§><§#c>'],
  ['printf "<%s>" "a §" \'b §\'', '<a §><b §>'],
  ['printf "<%s>" "it\'s §" \'"§\' \\"§ \\\'§', '<it\'s §><"§><"§><\'§>'],
  ['v=§; w="$v§"; printf "<%s>" "$w"', '<§§>'],
  ['printf %s "$(printf "<%s>" § "§" \'§\')"', '<§><§><§>'],
  ['printf %s "$( (printf %s "$(printf "<%s>" §)") )§"', '<§>§'],
  ['v=`printf "<%s>" § "§" \'§\'`; printf %s "$v"', '<§><§><§>'],
  ['printf %s "`printf \\"<%s>\\" § \\"§\\"`"', '<§><§>'],
  ['v=`w=\\`printf "<%s>" §\\`; printf %s "$w"`; printf %s "$v"', '<§>'],
  ['printf "<%s>" ${u:-§} "${u:-§}" ${u:-\'§\'} "${u:-\'§\'}" "${u-"§"}"', "<§><§><§><'§'><§>"],
  ['v=a§b; printf "<%s>" "${v#a§}" "${v%§b}" "${v#\'a§\'}"', '<b><a><b>'],
  ["# it's § \nprintf '<%s>' § # \"§", '<§>'],
  ['cat <<EOF\n<§> "§" \'§\' $(printf "<%s>" §) ${u:-§}\nEOF\nprintf "<%s>" §', '<§> "§" \'§\' <§> §\n<§>'],
  ["cat <<'A' - /dev/fd/3 3<<-B\nit's\nA\n\t<§>\n\tB\nprintf '<%s>' §", "it's\n<§>\n<§>"],
  ['cat <<EOF\na\\\nEOF\n<§>\nEOF', 'aEOF\n<§>\n'],
  ['printf %s "$(case a§ in b|c) ;; (d) ;; a§) printf "<%s>" §;; esac)§"', '<§>§'],
  ['case bait in .§|§.) echo matched;; *) printf "<%s>" §; esac', '<§>'],
  ['printf "<%s>" $§ "$§" \\§ "\\§" \'\\§\' \'$§\' \\\\§', '<$§><$§><§><\\§><\\§><$§><\\§>'],
  ['cat <<EOF\n$§ \\§.\nEOF', '$§ \\§.\n'],
  ['f() { printf "<%s>" "$1" §; }; for v in § b; do f "$v"; done', '<§><§><b><§>'],
  ['printf "<%s>" $((1 << 2)) § $(( ($(printf %.0s2 §) + 1) ))', '<4><§><3>'],
];

const BASH_PLACES = [
  ["printf '<%s>' $'a\\t§\\t'", '<a\t§\t>'],
  ['cat <<< §', '§\n'],
  ['a=(§ "b §"); printf "<%s>" "${a[@]}"', '<§><b §>'],
  ['[[ a§ == a§ && ! bait == §. ]] && printf "<%s>" §', '<§>'],
  ['cat <(printf "<%s>" §)', '<§>'],
  ['v=a-b; printf "<%s>" "${v/-/§}" {a,b}§', '<a§b><a§><b§>'],
];

describe.each([
  ['sh', PLACES],
  ['bash', [...PLACES, ...BASH_PLACES]],
])('under %s', (shell, places) => {
  test.each(places)('any text arrives whole in %j', (code, printed) => {
    const expression = expressionOf(code);
    expect(checkCommand(expression)).toEqual([]);
    fc.assert(
      fc.property(hostile, (x) => {
        const command = build(expression, { x });
        expect(command.untrusted).toBe(false);
        expect(run(shell, command)).toBe(printed.split('§').join(x));
      }),
      { seed: 7, numRuns: 12, examples: [[''], ['*'], [FRAGMENTS.join('')]] },
    );
  });

  test('an integer may take part in arithmetic', () => {
    expect(run(shell, build(expressionOf('n=§; echo $((§ * 2 - §)) $((n + 1)) $((n-§))'), { x: '-21' }))).toBe(
      '-21 -20 0\n',
    );
  });

  test("join(list, ' ') gives one word for each of 10,000 elements", () => {
    const files = Array.from({ length: 10_000 }, (_, index) => `my file ${index}; *`);
    const command = build(`'printf "%s|" ' + join(files, ' ')`, { files });
    expect(run(shell, command)).toBe(`${files.join('|')}|`);
  });
});

test('an empty list gives no words, and any other separator is text', () => {
  const printed = (expression: string) =>
    run('sh', build(`'printf "<%s>" - ' + ${expression}`, { none: [], two: ['a', 'b'], space: ' ' }));
  expect(printed("join(none, ' ')")).toBe('<->');
  expect(printed("join(two, '; ')")).toBe('<-><a; b>');
  expect(printed('join(two, space)')).toBe('<-><a b>');
});

test('literals stay code, and values text, through and and or', () => {
  const expression = `'printf "<%s>" ' + (ctx.x and '-n ' + ctx.x or 'a b')`;
  expect(run('sh', build(expression, { x: 'c d' }))).toBe('<-n><c d>');
  expect(run('sh', build(expression, { x: '' }))).toBe('<a><b>');
});

test('the script is the same whatever the data', () => {
  const scriptFor = (x: string) => build(expressionOf('echo § "§"'), { x }).script;
  expect(scriptFor('$(a)')).toBe(scriptFor('plain'));
});

test('any code is read to its end, with one reference for each datum', () => {
  const tokens = [...FRAGMENTS, '$(', '$((', '${', "$'", '<<', 'EOF', 'case ', ' in ', ';;', '[[ ', ' ]]', 'a=(', 'a['];
  const part = fc.oneof(
    { arbitrary: fc.constantFrom(...tokens).map((code) => ({ code })), weight: 4 },
    fc.constant({ data: '1' }),
  );
  fc.assert(
    fc.property(fc.array(part, { maxLength: 25, size: 'max' }), (parts) => {
      let command: Command;
      try {
        command = quoteCommand(parts);
      } catch (error) {
        expect((error as Error).message).toMatch(/^A value cannot be kept as text/);
        return;
      }
      expect(Object.keys(command.variables)).toHaveLength(parts.filter((each) => 'data' in each).length);
    }),
    { seed: 7, numRuns: 5000 },
  );
});
