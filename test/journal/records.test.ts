// The records under the journal: the first with a key counts, whatever a crash has left in the log.
import { appendFileSync, mkdirSync, readdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { awaitOlderWorkers } from '../../src/activities/journal/format-1.ts';
import { type Entry, Journal, nameOf } from '../../src/activities/journal/journal.ts';
import { RecordLog } from '../../src/activities/journal/record-log.ts';
import { unrecorded } from '../../src/activities/journal/unrecorded.ts';
import { Liveness } from '../../src/activities/process/liveness.ts';
import type { Outcome } from '../../src/protocol/effects.ts';
import { scratchFolder } from '../support/folders.ts';

const RUN = { id: 'run', journal: 'journal' };
const subject = (key: string) => ({ key, step: key, type: 'shell' as const, print: 'print' });
const outcomeOf = (key: string, result: string): Outcome => ({ ...subject(key), id: key, input: '', ms: 0, result });
const entryOf = (key: string, more: object = {}): Entry => ({
  ...subject(key),
  owner: 'boot-pids-worker',
  via: 'call',
  repeat: 'never',
  at: 1,
  ...more,
});

async function opened(): Promise<[Journal, string]> {
  const stateDir = scratchFolder({});
  await Journal.open(stateDir, RUN.journal, { id: RUN.id, server: 'none' });
  return [Journal.of(stateDir, RUN.journal), stateDir];
}

/** A journal as format 1 made it. */
function formatOne(stateDir = scratchFolder({})): Journal {
  const journal = Journal.of(stateDir, RUN.journal);
  mkdirSync(journal.dir, { recursive: true });
  symlinkSync(JSON.stringify({ id: RUN.id, server: 'none' }), journal.path('run'));
  return journal;
}

test('a record that is cut short or has zeros in it is ignored, and harms no other', () => {
  const folder = scratchFolder({});
  let logs = 0;
  const damage = fc.option(fc.record({ at: fc.nat(), zeros: fc.nat(40) }));
  const writes = fc.array(fc.record({ key: fc.constantFrom('a', 'b', 'c', 'd'), text: fc.json(), damage }));
  const property = fc.property(writes, (all) => {
    const path = join(folder, String(logs++));
    writeFileSync(path, '');
    const log = RecordLog.at(path);
    const expected = new Map<string, string>();
    for (const { key, text, damage } of all) {
      if (damage === null) {
        expect(log.add(key, text)).toBe(!expected.has(key));
        if (!expected.has(key)) expected.set(key, text);
        continue;
      }
      const record = Buffer.from(`\x1e${key}\t${text}\n`);
      const at = damage.at % record.length;
      appendFileSync(
        path,
        damage.zeros ? record.fill(0, at, Math.min(record.length, at + damage.zeros)) : record.subarray(0, at),
      );
    }
    // Under another name, it is read from its start, as by another worker.
    symlinkSync(path, `${path}.other`);
    for (const reader of [log, RecordLog.at(`${path}.other`)])
      expect(new Map(reader.keys().map((key) => [key, reader.get(key)]))).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a record that arrives in two parts counts once it is whole, however long it is', () => {
  const path = join(scratchFolder({ log: '' }), 'log');
  const text = 'x'.repeat(3_000_000);
  appendFileSync(path, `\x1ea\t${text}`);
  expect(RecordLog.at(path).has('a')).toBe(false);
  appendFileSync(path, '\n\x1ea\tsecond\n');
  expect(RecordLog.at(path).get('a') === text).toBe(true);
});

test.each([
  ['a log', async () => (await opened())[0]],
  ['files', async () => formatOne()],
])('in %s, the first entry, outcome and claim count, and nothing begins once the folder has moved', async (_, open) => {
  const journal = await open();
  const first = entryOf('a', { unknown: 'field' });
  expect([await journal.begin('a', 0, first), await journal.begin('a', 0, entryOf('other'))]).toEqual([true, false]);
  expect(journal.entry('a', 0)).toEqual(first);
  for (const [name, result] of [
    ['a', 'small'],
    ['b', 'large'.repeat(100_000)],
  ] as const) {
    journal.publish(name, outcomeOf(name, result));
    expect(journal.publish(name, outcomeOf(name, 'late'))).toEqual(outcomeOf(name, result));
  }
  expect(['a', 'b', 'a'].map((name) => journal.claim('row', name))).toEqual([true, false, true]);

  const moved = new Journal(`${journal.dir}.moved`);
  renameSync(journal.dir, moved.dir);
  await expect(journal.begin('c', 0, entryOf('c'))).rejects.toMatchObject({ code: 'ENOENT' });
  await moved.keep(new Set(['b']));
  expect([...moved.effects().keys()]).toEqual(['b']);
  expect(moved.outcome('b')?.result).toHaveLength(500_000);
});

test('a journal of format 1 tells what ended, what may have run and what never started', async () => {
  const stateDir = scratchFolder({});
  const journal = formatOne(stateDir);
  const liveness = new Liveness(stateDir);
  const write = (key: string, suffix: string, value: object) =>
    writeFileSync(journal.path(`${nameOf(key)}.${suffix}`), JSON.stringify(value));
  for (const [at, key] of ['ended', 'started', 'waiting', 'rebooted'].entries()) {
    const entry = entryOf(key, { via: 'command', at, ...(key !== 'rebooted' && { owner: liveness.id }) });
    symlinkSync(JSON.stringify({ ...entry, key: '', step: '' }), journal.path(`${nameOf(key)}.0.begun`));
    write(key, 'place', { key, step: key });
  }
  write('ended', 'done', outcomeOf('ended', 'result'));
  write('started', '0.go', { id: `${liveness.id}.supervisor` });
  await Journal.open(stateDir, RUN.journal, { id: RUN.id, server: 'none' });

  expect(unrecorded(stateDir, liveness, RUN, new Set())).toMatchObject([
    { key: 'ended', result: 'result' },
    { key: 'started', fault: { kind: 'in_doubt' } },
    { key: 'rebooted', fault: { kind: 'in_doubt' } },
  ]);
  // A supervisor of format 1 that wakes now finds the name taken.
  expect(readdirSync(journal.dir)).toContain(`${nameOf('waiting')}.0.go`);
  liveness.close();
});

test('a worker waits until no worker of format 1 uses its folder', async () => {
  const stateDir = scratchFolder({});
  const [liveness, peer, older] = [1, 2, 3].map(() => new Liveness(stateDir)) as [Liveness, Liveness, Liveness];
  renameSync(older.dirOf(older.id), older.dirOf(older.id.slice(0, -2)));
  const events: string[] = [];
  const waiting = awaitOlderWorkers(liveness, (message) => events.push(message)).then(() => events.push('started'));
  await new Promise(setImmediate);
  events.push('stopped');
  older.close();
  await waiting;
  expect(events).toEqual([expect.stringContaining('has been stopped'), 'stopped', 'started']);
  for (const each of [liveness, peer]) each.close();
});
