import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { pack, unpack } from '../../src/protocol/pack.ts';

const LARGE = 'x'.repeat(20_000);

test('any value comes back the same from packing and a trip through JSON', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(LARGE, `${LARGE}y`, 1, null, 'small'),
      fc.array(tie('value'), { maxLength: 4 }),
      fc
        .array(fc.tuple(fc.constantFrom('a', '0', '__proto__', '$packed', 'holes'), tie('value')), { maxLength: 4 })
        .map(Object.fromEntries),
    ),
  }));
  fc.assert(
    fc.property(value, (inner) => {
      const sent = JSON.parse(JSON.stringify(pack({ inner })));
      expect(JSON.stringify(unpack(sent))).toBe(JSON.stringify({ inner }));
    }),
    { seed: 5, numRuns: 200 },
  );
});

test('a large value that occurs several times becomes one argument', () => {
  const [frame, ...large] = pack({ calls: [{ stdin: LARGE }, { stdin: LARGE, n: 2 }] });
  expect(large).toEqual([LARGE]);
  expect(JSON.stringify(frame).length).toBeLessThan(200);
});
