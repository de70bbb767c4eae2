// The journal's rule: an effect is begun at most once, whoever asks for it and whoever dies.
import { readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { until } from '../support/project.ts';
import { HOLD, note, shell, workspace } from './workers.ts';

const HELD = shell(`echo began >> log; echo before; ${HOLD}; echo after; echo ended >> log; exit 3`, { okExit: [3] });
const HELD_RESULT = { code: 3, stdout: 'before\nafter\n', stderr: '' };

test.each([
  ['command', (line: string) => shell(`echo ${line} >> log; echo $$`)],
  ['call', (line: string) => note(line)],
  ['idempotent call', (line: string) => note(line, { safe: true })],
])('workers that race for a %s do it once, and all get the same outcome', async (_, effect) => {
  const [p, ...workers] = await workspace(3);
  const steps = Array.from({ length: 60 }, (_, index) => `s${index}`);
  for (let first = 0; first < steps.length; first += 4) {
    const races = steps.slice(first, first + 4).map(async (step) => {
      const [one, ...others] = await Promise.all(workers.map((worker) => worker.perform(step, effect(step))));
      expect(one.fault).toBeUndefined();
      expect(others).toEqual([one, one]);
    });
    await Promise.all(races);
  }
  expect(p.lines('log').sort()).toEqual(steps.sort());
});

test('an outcome outlives its worker, also a failure', async () => {
  const [p, first, second] = await workspace(2);
  const failing = shell('echo command >> log; exit 7');
  const outcomes = [await first.perform('a', note('call')), await first.perform('b', failing)];
  expect(outcomes).toMatchObject([{ result: first.pid }, { fault: { kind: 'shell', code: 7 } }]);
  await first.crash();
  expect([await second.perform('a', note('call')), await second.perform('b', failing)]).toEqual(outcomes);
  expect(p.lines('log')).toEqual(['call', 'command']);
});

test('an effect that was done with another input is in doubt, and the new input is not run', async () => {
  const [p, first, second] = await workspace(2);
  await first.perform('a', note('old'));
  expect(await second.perform('a', note('new'))).toMatchObject({ fault: { kind: 'in_doubt' } });
  expect(p.lines('log')).toEqual(['old']);
});

test('a call whose worker died is in doubt, for every worker that asks', async () => {
  const [p, owner, waiting, late] = await workspace(3);
  const call = note('began', { hold: true });
  void owner.perform('a', call);
  await until(() => p.has('log'));
  const outcome = waiting.perform('a', call);
  await owner.crash();
  p.write({ go: '' });
  expect(await outcome).toMatchObject({ fault: { kind: 'in_doubt' } });
  expect(await late.perform('a', call)).toEqual(await outcome);
  expect(p.lines('log')).toEqual(['began']);
});

test('an idempotent call whose worker died is made again, by one of the workers that race for it', async () => {
  const [p, owner, ...others] = await workspace(3);
  const call = note('began', { hold: true, safe: true });
  void owner.perform('a', call);
  await until(() => p.has('log'));
  const outcomes = Promise.all(others.map((worker) => worker.perform('a', call)));
  await owner.crash();
  p.write({ go: '' });
  const [one, other] = await outcomes;
  expect(others.map(({ pid }) => pid)).toContain(one.result);
  expect(other).toEqual(one);
  expect(p.lines('log')).toEqual(['began', 'began']);
});

test('a paused worker is waited for, unless its call may be repeated', async () => {
  const [p, owner, other] = await workspace(2);
  const calls = { never: note('never', { hold: true }), safe: note('safe', { hold: true, safe: true }) };
  const own = Promise.all([owner.perform('never', calls.never), owner.perform('safe', calls.safe)]);
  await until(() => p.lines('log').length === 2);
  owner.signal('SIGSTOP');
  p.write({ go: '' });
  const never = other.perform('never', calls.never);
  // This ends only once the owner has been silent for long enough to be given up.
  const safe = await other.perform('safe', calls.safe);
  expect(safe.result).toBe(other.pid);

  owner.signal('SIGCONT');
  expect(await never).toMatchObject({ result: owner.pid });
  expect(await own).toEqual([await never, safe]);
  expect(p.lines('log').sort()).toEqual(['never', 'safe', 'safe']);
});

test.each(['SIGKILL', 'SIGSTOP'] as const)('a running command is adopted after its worker got %s', async (signal) => {
  const [p, owner, other] = await workspace(2);
  void owner.perform('a', HELD);
  await until(() => p.has('log'));
  owner.signal(signal);
  const adopted = other.perform('a', HELD);
  await other.perform('release', shell('touch go'));
  expect((await adopted).result).toEqual(HELD_RESULT);
  expect(p.lines('log')).toEqual(['began', 'ended']);
});

test('a command that ended while no worker was up has its result', async () => {
  const [p, owner, other] = await workspace(2);
  void owner.perform('a', HELD);
  await until(() => p.has('log'));
  await owner.crash();
  p.write({ go: '' });
  await until(() => p.lines('log').length === 2);
  expect((await other.perform('a', HELD)).result).toEqual(HELD_RESULT);
  expect(p.lines('log')).toEqual(['began', 'ended']);
});

test('an effect that is killed before it begins never begins', async () => {
  const [p, first, second] = await workspace(2);
  for (const [step, effect] of Object.entries({ command: HELD, call: note('began') })) {
    await first.killEffect(step);
    expect(await second.perform(step, effect)).toMatchObject({ fault: { kind: 'cancelled' } });
  }
  expect(p.lines('log')).toEqual([]);
});

test('a call is aborted when another worker kills it, and when it times out', async () => {
  const [p, owner, other] = await workspace(2);
  const killed = owner.perform('a', note('began', { hold: true }));
  await until(() => p.has('log'));
  await other.killEffect('a');
  expect(await killed).toMatchObject({ fault: { kind: 'cancelled' } });
  const late = await owner.perform('b', note('began', { hold: true }, { timeoutMs: 300 }));
  expect(late).toMatchObject({ fault: { kind: 'timeout' } });
  expect(p.lines('log')).toEqual(['began', 'aborted', 'began', 'aborted']);
});

test('a command whose worker died between its entry and its start is started by the next worker', async () => {
  const [p, owner, ...others] = await workspace(3);
  const command = shell('echo began >> log; echo $$');
  void owner.perform('a', command, 'SIGKILL');
  await until(() => p.has('interrupted'));
  const [one, other] = await Promise.all(others.map((worker) => worker.perform('a', command)));
  expect(one.fault).toBeUndefined();
  expect(other).toEqual(one);
  expect(p.lines('log')).toEqual(['began']);
});

test('a worker that was paused between an entry and its start does not start what another has run', async () => {
  const [p, owner, other] = await workspace(2);
  const late = owner.perform('a', HELD, 'SIGSTOP');
  await until(() => p.has('interrupted'));
  const outcome = other.perform('a', HELD);
  await until(() => p.has('log'));
  owner.signal('SIGCONT');
  expect((await owner.perform('release', shell('sleep 0.3; touch go'))).fault).toBeUndefined();
  expect((await outcome).result).toEqual(HELD_RESULT);
  expect(await late).toEqual(await outcome);
  expect(p.lines('log')).toEqual(['began', 'ended']);
});

test('the time in which the machine slept counts against no timeout, not even for a later worker', async () => {
  const timeoutMs = 5000;
  // `next` is never paused, so it knows as little of the sleep as a worker that starts after it.
  const [p, owner, other, next] = await workspace(3);
  const command = { ...HELD, timeoutMs };
  void owner.perform('command', command);
  const call = other.perform('call', note('called', { hold: true }, { timeoutMs }));
  await until(() => p.lines('log').length === 2);
  for (const worker of [owner, other]) worker.signal('SIGSTOP');
  await sleep(timeoutMs + 500);
  for (const worker of [owner, other]) worker.signal('SIGCONT');
  await owner.perform('awake', shell('sleep 0.3'));
  await owner.crash();

  const adopted = next.perform('command', command);
  await next.perform('release', shell('sleep 0.3; touch go'));
  expect(await adopted).toMatchObject({ result: HELD_RESULT });
  expect(await call).toMatchObject({ result: other.pid });
});

test('effects add no files to the journal, unless an outcome is large', async () => {
  const [p, first, second] = await workspace(2);
  const files = () => readdirSync(p.path('.qanat/journal/journal'));
  const before = files();
  for (let step = 0; step < 30; step++) await first.perform(`s${step}`, step % 2 ? shell('echo') : note('call'));
  await first.killEffect('never');
  expect(files()).toEqual(before);

  const large = shell('echo large >> log; seq 200000');
  const outcome = await first.perform('large', large);
  expect(await second.perform('large', large)).toEqual(outcome);
  expect(files()).toHaveLength(before.length + 1);
  expect(p.lines('log').filter((line) => line === 'large')).toHaveLength(1);
});
