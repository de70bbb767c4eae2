import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { fit, pageOf, REPLY_BYTES } from '../../src/mcp/reply.ts';
import { jsonBytes } from '../../src/system/hash.ts';

const text = fc
  .tuple(fc.constantFrom('a', '"', '\u0001', '語', '😀'), fc.oneof(fc.nat(190), fc.nat(60_000)))
  .map(([unit, count]) => unit.repeat(count));
const value = fc.oneof(text, fc.array(text, { maxLength: 3 }));

test('any result fits, and each of its fields is either whole or named', () => {
  const stores = fc.dictionary(fc.stringMatching(/^[a-z]{1,12}$/), value, { maxKeys: 80, size: 'large' });
  const fits = fc.property(value, stores, fc.constantFrom(REPLY_BYTES, 18_000), (output, named_stores, max) => {
    const fitted: any = fit({ run_id: 'r', output, named_stores }, max);
    expect(jsonBytes(fitted)).toBeLessThanOrEqual(max);
    expect(fitted.run_id).toBe('r');
    expect(fitted.output).toEqual(fitted.omitted?.output ? undefined : output);
    if (fitted.omitted?.named_stores) return;
    for (const [name, store] of Object.entries(named_stores))
      expect(fitted.named_stores[name]).toEqual(fitted.omitted?.[`named_stores.${name}`] ? undefined : store);
  });
  fc.assert(fits, { seed: 15, numRuns: 60 });
});

test('a huge error keeps its kind, both ends of its message, and the totals of the usage', () => {
  const error = { kind: 'tool', message: `start ${'x'.repeat(90_000)} cause`, step: 'steps[1]' };
  const usage = { cost_usd: 2, steps: Array(5000).fill({ step: 'steps[0].do[1]' }) };
  expect(fit({ run_id: 'r', error, usage }, REPLY_BYTES)).toEqual({
    run_id: 'r',
    error: { ...error, message: expect.stringMatching(/^start x+…x+ cause$/) },
    usage: { cost_usd: 2 },
    omitted: { 'usage.steps': { bytes: jsonBytes(usage.steps), preview: expect.stringMatching(/^\[{"step"/) } },
    notice: expect.stringContaining('pipeline_status'),
  });
});

test('the pages of a field add up to it, and each fits', () => {
  const addUp = fc.property(value, (store) => {
    let joined = '';
    for (let offset = 0; offset !== undefined; ) {
      const page: any = pageOf({ named_stores: { 'a.b': store } }, 'named_stores.a.b', offset);
      expect(jsonBytes(page)).toBeLessThan(REPLY_BYTES);
      expect(page.text).not.toMatch(/\p{Surrogate}/u);
      joined += page.text;
      offset = page.next_offset;
    }
    expect(joined).toBe(typeof store === 'string' ? store : JSON.stringify(store));
  });
  fc.assert(addUp, { seed: 15, numRuns: 30 });
  expect(() => pageOf({ output: 1 }, 'outptu', 0)).toThrow('The fields are output.');
});
