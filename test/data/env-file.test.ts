// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are references of an env file
import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { parseEnvFile } from '../../src/project/env-file.ts';

test.each([
  ['A=a#b', 'a#b'],
  ['A=#b', '#b'],
  ['A=a"#b', 'a"#b'],
  ['A=a #b', 'a'],
  ['A="a #b" # c', 'a #b'],
  ['# A=1\n## B\nexport A = l=r==\r\n', 'l=r=='],
  ['H=h\nA=pg://${H}/$H', 'pg://h/h'],
  ["H=h\nA='${H} \\n'", '${H} \\n'],
  ['H=\'$X\'\nX=1\nA="${H}"', '$X'],
  ['A=1\nA=${A}2', '12'],
  ['A=${B}\nB=later', ''],
  ['E=\nH=h\nA=${E:-d}${E-d}${NO-${H}}${H:+p}${NO:+p}', 'dhp'],
  ['A=${GIVEN}', 'given'],
  ['A=pa$$w$ord$5', 'pa$$w$ord$5'],
  ['A=$(echo no)', '$(echo no)'],
  ['H=h\nA="\\"\\$H\\" \\\\n\\n"', '"$H" \\n\n'],
  ['A=C:\\new\\table', 'C:\\new\\table'],
  ['A="one\r\nB=\'two\'\r\nthree"', "one\nB='two'\nthree"],
])('in %j, A is %j', (text, value) => {
  expect(parseEnvFile(text, { GIVEN: 'given' }).A).toBe(value);
});

test('a value is what a shell reads', () => {
  const of = (...units: string[]) => fc.string({ unit: fc.constantFrom(...units), maxLength: 6 });
  const value = fc.oneof(
    of('a', '#', '=', '${H}', '/', 'é'),
    of('a', '#', ' ', '${H}', '"', '\n', 'B=').map((text) => `'${text}'`),
    of('a', '#', ' ', '${H}', "'", '\n', 'B=', '\\"', '\\\\', '\\$').map((text) => `"${text}"`),
  );
  fc.assert(
    fc.property(value, fc.constantFrom('', ' # note'), (written, comment) => {
      const text = `H=h\nA=${written}${comment}\nZ="z"\n`;
      const A = execFileSync('sh', ['-c', `${text}printf %s "$A"`], { encoding: 'utf8' });
      expect(parseEnvFile(text)).toEqual({ H: 'h', A, Z: 'z' });
    }),
    { seed: 3, numRuns: 300 },
  );
});
