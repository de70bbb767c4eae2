import { setImmediate } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { QanatError } from '../../src/common/errors.ts';
import { Pool } from '../../src/workflows/engine/pool.ts';
import { Stop } from '../../src/workflows/engine/stop.ts';

const endings = fc.array(fc.constantFrom(...Array(12).fill('ok'), 'cancelled', 'shell', 'limit'), { maxLength: 30 });

test('whatever the timing, a pool keeps its slots full until a task fails, and then reports the worst error', async () => {
  const timings = fc.array(fc.nat(), { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(endings, fc.integer({ min: 1, max: 5 }), timings, async (tasks, size, timing) => {
      const running: (() => void)[] = [];
      const failures: string[] = [];
      let started = 0;
      const run = (kind: any) =>
        new Promise<void>((end) => running.push(end)).then(() => {
          if (kind === 'ok') return;
          failures.push(kind);
          throw new QanatError(kind, kind);
        });
      const pool = new Pool(new Stop(), size, () =>
        started < tasks.length ? { run: () => run(tasks[started++]) } : undefined,
      );
      pool.fill();
      for (let turn = 0; running.length > 0; turn++) {
        const before = started;
        running.splice(timing[turn % timing.length] % running.length, 1)[0]();
        await setImmediate();
        if (failures.length > 0) expect(started).toBe(before);
        else expect(running.length).toBe(Math.min(size, tasks.length - turn - 1));
      }
      expect(pool.isIdle).toBe(true);
      const worst = ['limit', 'shell', 'cancelled'].find((kind) => failures.includes(kind));
      if (worst) expect(() => pool.check(false)).toThrow(worst);
      else expect([started, pool.check(false)]).toEqual([tasks.length, undefined]);
    }),
    { seed: 7 },
  );
});
