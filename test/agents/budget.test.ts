import fc from 'fast-check';
import { Budget } from '../../src/workflows/budget/budget.ts';

const CAPS = { spawns: 8, costUsd: 100 };

const call = fc.record({ minUsd: fc.integer({ min: 1, max: 20 }), extra: fc.nat(60), share: fc.nat(100) });

test('in any order, with any repeats and rollovers, the caps hold and no call waits for nothing', () => {
  const property = fc.property(
    fc.array(call, { minLength: 1, maxLength: 12 }),
    fc.array(fc.nat(), { minLength: 30, maxLength: 60 }),
    (calls, order) => {
      let budget = new Budget({ caps: CAPS, spawns: 0, spentUsd: 0, open: [] });
      const granted = new Map<string, number>();
      const settled = new Set<string>();
      let spent = 0;
      for (const pick of order) {
        const key = `${pick % calls.length}`;
        const { minUsd, extra, share } = calls[pick % calls.length];
        if (pick % 7 === 0) budget = new Budget(budget.balance);

        if (settled.has(key) || (granted.has(key) && pick % 3 > 0)) {
          const usd = Math.floor((granted.get(key)! * share) / 100);
          budget.settle({ key, usd });
          if (!settled.has(key)) spent += usd;
          settled.add(key);
        } else {
          const verdict = budget.charge({ key, spawn: true, minUsd, maxUsd: minUsd + extra });
          if (verdict.type === 'granted') granted.set(key, verdict.usd);
          if (verdict.type === 'granted') expect(verdict.usd).toBeGreaterThanOrEqual(minUsd);
          if (verdict.type === 'wait') expect(budget.balance.open.some(([other]) => other !== key)).toBe(true);
          if (verdict.type === 'refused')
            expect(granted.size === CAPS.spawns || spent + minUsd > CAPS.costUsd).toBe(true);
        }

        const { spawns, spentUsd, open } = budget.balance;
        expect([spawns, spentUsd]).toEqual([granted.size, spent]);
        expect(spawns).toBeLessThanOrEqual(CAPS.spawns);
        expect(open.reduce((sum, [, usd]) => sum + usd, spent)).toBeLessThanOrEqual(CAPS.costUsd);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 100 });
});
