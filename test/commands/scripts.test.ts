import { afterAll, describe, expect, test } from '@jest/globals';
import { mistakesIn } from '../language/folder.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

describe.each([undefined, true] as const)('a command that starts with #!, with untrusted: %s,', (untrusted) => {
  test.each([
    ['bash', '#!/bin/bash\n[[ $WORD == h* ]] && printf "$WORD "; cat'],
    ['node', `#!/usr/bin/env node\nprocess.stdout.write(process.env.WORD + ' ' + require('fs').readFileSync(0))`],
    ['a program with options', '#! /usr/bin/env bash -e -u\r\n[[ $- == *e*u* ]]; printf "$WORD "; cat'],
    ['env -S', `#!/usr/bin/env -S X="a b" sh\n[ "$X" = 'a b' ] && printf "$WORD "; cat`],
  ])('runs under %s, with its variables and its stdin', async (_program, script) => {
    const { stdout } = await (await bench()).sh(script, { untrusted, env: { WORD: 'hello' }, stdin: 'data' });
    expect(stdout).toBe('hello data');
  });

  test('fails if the program is missing', async () => {
    const failed = (await bench()).sh('#!/usr/bin/env no-such-program\n', { untrusted });
    await expect(failed).rejects.toMatchObject(fault('shell', 'no-such-program'));
  });
});

test.each(['/bin/sh', '/bin/bash', '/usr/bin/env bash'])(
  'strict stops a script for %s at its first failure',
  async (shell) => {
    const p = await bench();
    const script = `#!${shell}\nfalse | true\necho went on`;
    expect((await p.sh(script)).stdout).toBe('went on\n');
    await expect(p.sh(script, { strict: true })).rejects.toMatchObject(fault('shell', 'code 1'));
  },
);

test('strict leaves another language alone', async () => {
  expect((await (await bench()).sh('#!/usr/bin/env node\nconsole.log("hi")', { strict: true })).stdout).toBe('hi\n');
});

test('no value can be put into one', async () => {
  const [mistake] = mistakesIn(`pipeline: p\nsteps:\n  - shell: {command: !expr "'#!/bin/bash\\\\necho ' + pipe"}`);
  expect(mistake.message).toContain('must be literal');
  const { sh, context } = await bench();
  context.run.format = 2;
  await expect(sh('#!/bin/bash\necho "$_q1"', { env: { _q1: 'x' } })).rejects.toMatchObject(
    fault('expression', 'literal'),
  );
});
