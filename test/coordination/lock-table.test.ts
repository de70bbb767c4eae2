import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import type { LockRequest } from '../../src/protocol/coordination.ts';
import { LockTable } from '../../src/workflows/coordination/lock-table.ts';

function request(id: string, name: string, more: Partial<LockRequest> = {}): LockRequest {
  const [run = ''] = id.split('/');
  return { id, name, limit: 1, at: 0, run, chain: run, step: '', from: { workflowId: run, runId: run }, ...more };
}
const grant = (table: LockTable, now = 0) => table.grant(now).granted.map(({ id }) => id);

test('runs that nest locks in any order never exceed a limit, go in order, and all end', () => {
  const lock = fc.record({ name: fc.constantFrom('a', 'b', 'c'), limit: fc.integer({ min: 1, max: 2 }) });
  const plans = fc.array(fc.uniqueArray(lock, { selector: ({ name }) => name, minLength: 1 }), { maxLength: 7 });
  let circles = 0;
  fc.assert(
    fc.property(plans, fc.infiniteStream(fc.nat()), (wanted, picks) => {
      let table = new LockTable();
      let runs = wanted.map((locks, id) => ({ id, locks, held: [] as string[], isWaiting: false }));
      const lastGranted = new Map<string, number>();
      for (let now = 0; runs.length > 0; now++) {
        const ready = runs.filter(({ isWaiting }) => !isWaiting);
        expect(ready).not.toEqual([]);
        const run = ready[picks.next().value % ready.length]!;
        const next = run.locks[run.held.length];
        const circle =
          next && table.add(request(`${run.id}/${now}`, next.name, { ...next, at: now, within: [...run.held] }), now);
        run.isWaiting = true;
        if (circle) circles++;
        // Only a run that holds something can close a circle.
        if (circle) expect(run.held).not.toEqual([]);
        if (circle || !next) {
          for (const id of run.held) table.remove(id);
          runs = runs.filter((each) => each !== run);
        }
        table = new LockTable(JSON.parse(JSON.stringify(table.state)));
        for (const { id, run: owner, name, at } of table.grant(now).granted) {
          expect(at).toBeGreaterThan(lastGranted.get(name) ?? -1);
          lastGranted.set(name, at);
          const holders = table.holdersOf(name);
          for (const { limit } of holders) expect(holders.length).toBeLessThanOrEqual(limit);
          const granted = runs.find((each) => String(each.id) === owner)!;
          granted.held.push(id);
          granted.isWaiting = false;
        }
      }
      expect(table.size).toBe(0);
    }),
    { seed: 14, numRuns: 300 },
  );
  expect(circles).toBeGreaterThan(0);
});

test('a wait is no circle while some holder can still finish', () => {
  const table = new LockTable();
  for (const each of [request('x/1', 'a', { limit: 2 }), request('z/1', 'a', { limit: 2 }), request('y/1', 'b')])
    table.add(each, 0);
  grant(table);
  expect(table.add(request('x/2', 'b', { within: ['x/1'] }), 0)).toBeUndefined();
  expect(table.add(request('y/2', 'a', { limit: 2, within: ['y/1'] }), 0)).toBeUndefined();
  expect(table.add(request('z/2', 'b', { within: ['z/1'] }), 0)).toEqual(['y']);
});

test('an epoch lasts until another chain holds the lock', () => {
  const table = new LockTable();
  const epochs = ['x/1', 'x/2', 'y/1', 'x/3'].map((id) => {
    table.add(request(id, 'a'), 0);
    const [holder] = table.grant(0).granted;
    table.remove(id);
    return holder!.epoch;
  });
  expect(epochs.map((epoch) => epochs.indexOf(epoch))).toEqual([0, 0, 2, 3]);
});

test('a reservation keeps its place until its run asks, and lapses if that never happens', () => {
  const table = new LockTable();
  table.reserve({ id: 'x', name: 'a', limit: 1, at: 1 }, 0);
  table.reserve({ id: 'gone', name: 'a', limit: 1, at: 2 }, 0);
  table.add(request('y/1', 'a', { at: 3 }), 0);
  expect(grant(table)).toEqual([]);
  table.add(request('x/1', 'a', { at: 1 }), 0);
  expect(grant(table)).toEqual(['x/1']);
  table.remove('x/1');
  const { granted, againAt } = table.grant(0);
  expect([granted, grant(table, againAt)]).toEqual([[], ['y/1']]);
});

test('a backlog goes in the order of its launches, under the newest limit of its trigger', () => {
  const table = new LockTable();
  const add = (id: string, at: number, limit: number) =>
    table.add(request(id, 'trigger:a', { at, limit, isLaunch: true }), 9000);
  add('z/1', 3, 2);
  const { granted, againAt } = table.grant(9000);
  add('x/1', 1, 1);
  add('y/1', 2, 1);
  expect([granted, grant(table, againAt)]).toEqual([[], ['x/1', 'y/1']]);
});
