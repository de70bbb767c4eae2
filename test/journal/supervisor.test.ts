// The supervisor runs one command after another, outlives its worker, and keeps each command's output apart.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { type TestProject, until } from '../support/project.ts';
import { HOLD, isRunning, type Machine, shell, workspace as workspaceOn } from './workers.ts';

/** A command whose children ignore SIGTERM or leave its session. Each of the three notes its pid. */
const TREE = `echo begun >&2
sh -c 'trap "" TERM; echo $$ >> pids; ${HOLD}' &
$(setsid true 2>/dev/null && echo setsid) sh -c 'echo $$ >> pids; ${HOLD}' &
echo $$ >> pids; wait`;

const pidsOf = (p: TestProject, count: number) =>
  until(() => p.lines('pids').length === count && p.lines('pids').map(Number)) as Promise<number[]>;

describe.each<[string, Machine]>([
  ['in the sandbox', { sandbox: 'required' }],
  ['with bash as sh and no setsid, as on macOS', { sh: 'bash' }],
])('%s', (_, machine) => {
  const workspace = (count: number) => workspaceOn(count, machine);

  test("each command gets its own input, variables, output and exit code, and none of the last one's", async () => {
    const [, worker] = await workspace(1);
    const large = 'x'.repeat(300_000);
    const cases: [script: string, more: object, stdout: string, stderr: string, code: number][] = [
      [
        'cat; printf %s "$NAME" >&2',
        { stdin: 'a long input', env: { NAME: "it's\nset" } },
        'a long input',
        "it's\nset",
        0,
      ],
      ['cat; printf %s "$NAME" >&2; exit 200', { stdin: 'short' }, 'short', '', 200],
      ['echo out > /dev/stdout; echo err > /dev/stderr; echo more', {}, 'out\nmore\n', 'err\n', 0],
      ['tee /dev/stderr', { stdin: large }, large, large, 0],
      ['true', { stdin: large }, '', '', 0],
      ['printf cut; kill -s TERM 0', {}, 'cut', '', 143],
      ['exec >&- 2>&-; exit 1', {}, '', '', 1],
    ];
    for (const round of [1, 2]) {
      for (const [index, [script, more, stdout, stderr, code]] of cases.entries()) {
        const { result } = await worker.perform(`s${round}.${index}`, shell(script, { okExit: 'any', ...more }));
        expect([script, result]).toEqual([script, { code, stdout, stderr }]);
      }
    }
  });

  test('commands that run at once, and share supervisors, do not mix their output', async () => {
    const [, worker] = await workspace(1);
    const slots = Array.from({ length: 8 }, async (_, slot) => {
      for (let round = 0; round < 20; round++) {
        const [name, lines] = [`${slot}-${round}`, (slot * round * 97) % 20_000];
        const { result } = await worker.perform(name, shell(`yes ${name} | head -n ${lines}; printf ${name} >&2`));
        expect(result).toEqual({ code: 0, stdout: `${name}\n`.repeat(lines), stderr: name });
      }
    });
    await Promise.all(slots);
  });

  test('a child that keeps the output open holds up no step, and what it writes reaches no later one', async () => {
    const [p, worker] = await workspace(1);
    const child = `(trap '' PIPE; ${HOLD}; echo late; echo late >&2; touch wrote) &`;
    expect((await worker.perform('a', shell(`${child} echo first`))).result.stdout).toBe('first\n');
    const next = await worker.perform('b', shell('touch go; until [ -e wrote ]; do sleep 0.02; done; echo second'));
    expect(next.result).toEqual({ code: 0, stdout: 'second\n', stderr: '' });
    expect(p.has('wrote')).toBe(true);
  });

  test.each([
    ['is in doubt', {}, { fault: { kind: 'in_doubt' } }, 1],
    ['runs again if it is idempotent', { idempotent: true }, { result: { stdout: 'done\n' } }, 2],
  ])('a command that dies with its supervisor %s', async (_, more, expected, begun) => {
    const [p, worker] = await workspace(1);
    const command = `echo began >> log; [ -e pids ] || { printf '%s\\n' $PPID $$ > pids; ${HOLD}; }; echo done`;
    const outcome = worker.perform('a', shell(command, more));
    for (const pid of await pidsOf(p, 2)) process.kill(pid, 'SIGKILL');
    expect(await outcome).toMatchObject(expected);
    expect(p.lines('log')).toHaveLength(begun);
    expect((await worker.perform('b', shell('echo next'))).result.stdout).toBe('next\n');
  });

  test('a supervisor that dies between two commands costs neither', async () => {
    const [p, worker] = await workspace(1);
    const supervisor = Number((await worker.perform('a', shell('echo $PPID'))).result.stdout);
    process.kill(supervisor, 'SIGKILL');
    await until(() => !isRunning(supervisor));
    expect((await worker.perform('b', shell('echo b | tee -a log'))).result.stdout).toBe('b\n');
    expect(p.lines('log')).toEqual(['b']);
  });

  test('an idle supervisor leaves when its worker dies', async () => {
    const [, worker] = await workspace(1);
    const supervisor = Number((await worker.perform('a', shell('echo $PPID'))).result.stdout);
    expect(isRunning(supervisor)).toBe(true);
    await worker.crash();
    await until(() => !isRunning(supervisor));
  });

  test.each(['its own worker', 'the worker that adopted it'])('%s kills a whole process tree', async (who) => {
    const [p, owner, other] = await workspace(2);
    let outcome = owner.perform('a', shell(TREE));
    const pids = await pidsOf(p, 3);
    if (who !== 'its own worker') {
      await owner.crash();
      outcome = other.perform('a', shell(TREE));
    }
    await other.killEffect('a');
    expect(await outcome).toMatchObject({ fault: { kind: 'cancelled' } });
    expect(pids.filter(isRunning)).toEqual([]);
    expect(p.lines('pids')).toHaveLength(3);
  });

  test('a timeout ends the whole tree, keeps the end of stderr, and spares the next command', async () => {
    const [p, owner, other] = await workspace(2);
    const command = shell(TREE, { timeoutMs: 3000 });
    const outcome = await owner.perform('a', command);
    expect(outcome.fault).toMatchObject({ kind: 'timeout', stderr: expect.stringContaining('begun') });
    expect((await pidsOf(p, 3)).filter(isRunning)).toEqual([]);
    expect(await other.perform('a', command)).toEqual(outcome);
    expect((await owner.perform('b', shell('echo next'))).result).toEqual({ code: 0, stdout: 'next\n', stderr: '' });
  });

  test('a command that another worker kills slowly takes no later command with it', async () => {
    const [p, owner, other] = await workspace(2);
    const stubborn = shell(`sh -c 'trap "" TERM; echo $$ >> pids; ${HOLD}' >/dev/null 2>&1 & wait`);
    const outcome = owner.perform('a', stubborn);
    await pidsOf(p, 1);
    // So `other` begins the kill, and is still waiting for the child when `owner` has the outcome.
    owner.signal('SIGSTOP');
    await other.killEffect('a');
    const killing = other.perform('a', stubborn);
    await until(() => p.read('.qanat/journal/journal/log').includes('verdict'));
    owner.signal('SIGCONT');
    expect(await outcome).toMatchObject({ fault: { kind: 'cancelled' } });
    const next = owner.perform('b', shell(`trap '' TERM; ${HOLD}; echo untouched`));
    await killing;
    p.write({ go: '' });
    expect((await next).result).toEqual({ code: 0, stdout: 'untouched\n', stderr: '' });
  });

  test.each([
    ['its own output', '>/dev/null 2>&1'],
    ["the command's output", ''],
  ])('a server with %s outlives a later timeout, and a later step can kill it', async (_, redirection) => {
    const [p, worker] = await workspace(1);
    await worker.perform('start', shell(`(${HOLD}) ${redirection} & echo $! > pids`));
    const [server] = await pidsOf(p, 1);
    expect(await worker.perform('slow', shell(HOLD, { timeoutMs: 200 }))).toMatchObject({ fault: { kind: 'timeout' } });
    expect(isRunning(server!)).toBe(true);
    expect((await worker.perform('stop', shell('kill $(cat pids)'))).fault).toBeUndefined();
    await until(() => !isRunning(server!));
  });

  test('a command that is paused has not ended', async () => {
    const [p, worker] = await workspace(1);
    const outcome = worker.perform('a', shell('echo $$ > pids; kill -s STOP $$; echo resumed'));
    const [pid] = await pidsOf(p, 1);
    await until(() => readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') T '));
    process.kill(pid!, 'SIGCONT');
    expect((await outcome).result).toEqual({ code: 0, stdout: 'resumed\n', stderr: '' });
  });

  test('a command has the same variables, folder and limits whatever ran before it', async () => {
    const [, worker] = await workspace(1);
    const look = shell('echo $PPID; env | grep -v ^QANAT_IDEMPOTENCY_KEY= | sort; pwd; umask; ulimit -n');
    const first = await worker.perform('first', look);
    const env = { SECRET: 'kept', setsid: 'false', child: '1', IFS: 'e' };
    await worker.perform('change', shell('export MORE=1; cd /; umask 777; ulimit -n 20', { env }));
    expect((await worker.perform('again', look)).result).toEqual(first.result);
  });
});

test('a timeout ends a command also where sh has neither setsid nor job control', async () => {
  const [p, worker] = await workspaceOn(1, { sh: 'sh' });
  const outcome = await worker.perform('a', shell(TREE, { timeoutMs: 3000 }));
  expect(outcome.fault).toMatchObject({ kind: 'timeout' });
  expect((await pidsOf(p, 3)).filter(isRunning)).toEqual([]);
});
