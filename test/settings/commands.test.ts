import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { unpassedVariables } from '../../src/activities/settings/check-commands.ts';
import { readDefinition } from '../../src/dsl/load/parse.ts';
import { readConfig } from '../../src/project/config/read.ts';

const TERMINAL = ['X', 'PASSED', 'PATH', 'HOME', 'USER', 'TMPDIR', 'PWD', 'RANDOM', 'IFS', 'HOSTNAME', '_'];
const config = readConfig('shell: {env: [PASSED]}');

async function refusals(text: string, file = 'p.yaml'): Promise<string[]> {
  const { pipeline } = readDefinition(text, file);
  const plan = { entry: pipeline!.name, pipelines: { [pipeline!.name]: pipeline! } };
  return (await unpassedVariables(plan, TERMINAL, () => config)).map(({ message }) => message);
}
const ofCommand = (command: string, more = {}) =>
  refusals(JSON.stringify({ pipeline: 'p', steps: [{ shell: { command, ...more } }] }));

test.each([
  'echo $X',
  'echo "a ${X} b"',
  'echo ${X:-default}',
  ': "${X:=default}"',
  'echo ${X:+set} ${#X}',
  'echo $((X + 1))',
  'echo "$(cat "$X")"',
  'echo `echo $X`',
  'cat <<END\n$X\nEND',
  'echo > "$X"',
  'case $X in a) ;; esac',
  'for f in $X; do :; done',
  'X=${X:-default}; for f in a; do echo $X; done',
  'export X="$X:more"',
  'if [ -z "$X" ]; then X=default; fi',
  'X=1 true; echo $HOSTNAME',
  'echo $X; . ./.env',
  '#!/usr/bin/env bash\n[[ -n $X ]]',
])('%j is refused, with the line to add', async (command) => {
  expect(await ofCommand(command)).toEqual([expect.stringMatching(/shell: \{env: \[PASSED, (X|HOSTNAME)\]\}/)]);
});

test.each([
  'echo $PASSED $PATH $HOME $USER $TMPDIR $PWD $RANDOM $IFS $_ $1 $$ $NOT_IN_THE_TERMINAL $XY',
  'X=1; echo $X',
  'X=1 Y=$X; echo $Y',
  'X=$(date); X=$X-2; echo $X',
  'export X=1; echo $X',
  'f() { local X; echo $X; }; f',
  'f() { echo $X; }; X=1; f',
  'trap "echo $PASSED" EXIT; while :; do echo $X; X=1; done',
  'ls | while IFS= read -r a X; do echo "$X"; done',
  'for X in a b; do echo $X; done',
  'for X do echo $X; done',
  'for ((X = 0; X < 3; X++)); do echo $X; done',
  'while getopts a X; do echo $X; done',
  'printf -v X %s a; echo $X',
  'X=(a b); echo ${X[0]}',
  'X[0]=a; echo ${X[0]}',
  'set -a; . ./.env; echo $X',
  'source ./settings.sh && echo $X',
  'eval "$(ssh-agent)"; echo $X',
  `echo '$X' \\$X "\\$X" # $X`,
  `awk '{ print $1, $X }'`,
  "cat <<'END'\n$X\nEND",
  '#!/usr/bin/perl\nprint $X;',
  '#!/bin/bash\necho $HOSTNAME',
])('%j is not refused', async (command) => {
  expect(await ofCommand(command)).toEqual([]);
});

test("a step's env sets a variable, and bash sets its own", async () => {
  expect(await ofCommand('echo $X $HOSTNAME', { env: { X: 'a' }, strict: true })).toEqual([]);
});

test('the code of an expression and of a DOT node is checked too', async () => {
  expect(await refusals(`pipeline: p\nsteps: [{shell: {command: !expr "'echo ' + pipe + ' $X'"}}]`)).toHaveLength(1);
  const dot = 'digraph p { a [shape=parallelogram, prompt="echo {input} ${X}"] }';
  expect(await refusals(dot, 'p.dot')).toHaveLength(1);
});

test('an untrusted command is not told to use shell.env', async () => {
  expect(await ofCommand('echo $PASSED $PATH $HOME', { untrusted: true })).toEqual([
    expect.stringMatching(/reads \$PASSED, which .* untrusted/),
  ]);
});

test('a command is untrusted if its pipeline says so, unless it says `untrusted: false`', async () => {
  const within = (untrusted?: boolean) =>
    refusals(
      JSON.stringify({ pipeline: 'p', untrusted: true, steps: [{ shell: { command: 'echo $USER', untrusted } }] }),
    );
  expect([await within(), await within(false)]).toEqual([[expect.stringContaining('untrusted')], []]);
});

test('any text can be checked, and is not refused for a variable that it first sets', async () => {
  const pieces = [
    '$X',
    '${',
    '}',
    '$(',
    '(',
    ')',
    '((',
    '"',
    "'",
    '`',
    '\\',
    '[[',
    ']]',
    '<<E',
    '\n',
    ' ',
    ';',
    'for',
    'case',
    'a=',
    '[',
  ];
  const scripts = fc.array(fc.constantFrom(...pieces), { maxLength: 20 }).map((parts) => `X=1; ${parts.join('')}`);
  await fc.assert(
    fc.asyncProperty(scripts, async (script) => (await ofCommand(script)).length === 0),
    { seed: 1, numRuns: 500 },
  );
});
