/** The writer and the reader of a log together, with no process and no server between them. */
import fc from 'fast-check';
import { CommandLog, logAfter } from '../../src/activities/logs/command-log.ts';
import { mask } from '../../src/activities/secrets.ts';
import { logPrinter, quotedOutput } from '../../src/cli/output/logs.ts';
import { LogAssembler, type LogEntry } from '../../src/client/inspect/log-lines.ts';
import { LIMITS } from '../../src/common/limits.ts';
import type { Outcome } from '../../src/protocol/effects.ts';
import type { LogCursor, Stream } from '../../src/protocol/logs.ts';
import { render } from '../../src/render/text.ts';

const EFFECT = { key: 'steps[0]##', step: 'steps[0]' };
const BASE: Outcome = { ...EFFECT, type: 'shell', id: 'id', print: 'hash', input: '', ms: 1 };
const SEED = { seed: 7, numRuns: 150 };
const NONE = Buffer.alloc(0);

type Write = [stream: Stream, data: string | Buffer];

interface Options {
  secrets?: string[];
  maxValueBytes?: number;
  /** The command is stopped, so it has no result. */
  killed?: boolean;
  /** Another worker adopts the command before this write. */
  crashAt?: number;
}

/** What a follower is given, if the worker looks at the output and sends a heartbeat after each write. */
function entriesOf(
  writes: Write[],
  { secrets = [], maxValueBytes = LIMITS.valueBytes, killed, crashAt }: Options = {},
) {
  let log = new CommandLog({ maxValueBytes }, secrets);
  const output = { stdout: NONE, stderr: NONE };
  const entries: LogEntry[] = [];
  let cursor: LogCursor | undefined;
  for (const [index, [stream, data]] of writes.entries()) {
    if (index === crashAt) log = new CommandLog({ maxValueBytes }, secrets);
    output[stream] = Buffer.concat([output[stream], Buffer.from(data)]);
    log.read({ ...output });
    const page = log.page(cursor);
    if (page) entries.push({ type: 'log', page: { ...EFFECT, ...page } });
    cursor = page?.next ?? cursor;
    const window = log.window(cursor);
    if (window) entries.push({ type: 'window', window: { ...EFFECT, ...window }, isLast: false });
  }
  const exit = killed ? undefined : { code: 0, stdout: String(output.stdout), stderr: String(output.stderr) };
  const result = mask(exit, secrets);
  const whole = log.finish(exit, result, true);
  return [
    ...entries,
    { type: 'outcome', outcome: { ...BASE, result, log: whole && cursor ? logAfter(whole, cursor) : whole } },
  ] as LogEntry[];
}

function read(entries: LogEntry[], stream?: Stream): string[] {
  const assembler = new LogAssembler({});
  const lines = entries.flatMap((entry) => [...assembler.linesOf(entry)]);
  return lines.filter((line) => stream === undefined || line.stream === stream).map(({ text }) => text);
}

const stored = (entries: LogEntry[]) => entries.filter(({ type }) => type !== 'window');
const outcomeOf = (entries: LogEntry[]) => (entries.at(-1) as { outcome: Outcome }).outcome;
const bytesOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));
const numbered = (from: number, to: number) => Array.from({ length: to - from }, (_, at) => `line ${from + at}`);
const text = (lines: string[]) => `${lines.join('\n')}\n`;

test('each line comes once and in order, wherever the writes, the pages and a crash fall', () => {
  const piece = fc.constantFrom('a', 'é😀', '\n', '\n\n', 'word\n', `${'x'.repeat(3000)}\n`);
  const write = fc.tuple(
    fc.constantFrom<Stream>('stdout', 'stderr'),
    fc.array(piece).map((all) => all.join('')),
  );
  fc.assert(
    fc.property(fc.array(write), fc.nat(10), fc.boolean(), (writes, crashAt, killed) => {
      const entries = entriesOf(writes, { crashAt, killed });
      for (const stream of ['stdout', 'stderr'] as const) {
        const written = writes.map(([to, data]) => (to === stream ? data : '')).join('');
        const lines = written === '' ? [] : written.replace(/\n$/, '').split('\n');
        expect(read(entries, stream)).toEqual(lines);
        expect(read(stored(entries), stream)).toEqual(lines);
      }
    }),
    SEED,
  );
});

test('the two streams keep the order in which they were read', () => {
  const writes: Write[] = [
    ['stderr', 'one\n'],
    ['stdout', 'two\n'],
    ['stderr', 'three\n'],
  ];
  expect(read(stored(entriesOf(writes)))).toEqual(['one', 'two', 'three']);
});

test('no write boundary, kill or long line lets a secret out', () => {
  const secrets = ['QWERTYUIOP', 'ZXCVBNM-FIRST\nASDFGHJKL-SECOND'];
  const piece = fc.constantFrom(...secrets, 'ASDFGHJKL-SECOND', ' ', '\n', 'x'.repeat(3995));
  fc.assert(
    fc.property(fc.array(piece), fc.array(fc.nat()), fc.boolean(), (pieces, places, killed) => {
      const all = pieces.join('');
      const cuts = places.map((place) => place % (all.length + 1)).sort((a, b) => a - b);
      const ends = killed ? cuts : [...cuts, all.length];
      const writes = ends.map((end, at): Write => ['stdout', all.slice(ends[at - 1] ?? 0, end)]);
      const entries = entriesOf(writes, { secrets, killed });
      expect(JSON.stringify([entries.slice(0, -1), outcomeOf(entries).log, read(entries)])).not.toMatch(/[A-Z]{4}/);
    }),
    SEED,
  );
});

test.each([
  [LIMITS.valueBytes, LIMITS.logBytes],
  [LIMITS.inlineValueBytes, LIMITS.inlineLogBytes],
])('with values of up to %d bytes, a log keeps %d: both ends, and a count of the rest', (maxValueBytes, limit) => {
  const writes = [0, 1, 2, 3].map((at): Write => ['stdout', text(numbered(at * 50_000, (at + 1) * 50_000))]);
  const entries = entriesOf([...writes, ['stderr', 'the reason\n']], { maxValueBytes, killed: true });
  const lines = read(stored(entries), 'stdout');
  const gap = lines.findIndex((line) => line.includes('left out'));
  const missing = 200_000 - (lines.length - 1);
  expect(lines).toEqual([
    ...numbered(0, gap),
    `[… ${missing.toLocaleString('en')} lines of stdout left out …]`,
    ...numbered(gap + missing, 200_000),
  ]);
  expect(bytesOf(stored(entries)) / limit).toBeCloseTo(1, 1);
  expect(read(stored(entries), 'stderr')).toEqual(['the reason']);
  // The windows skipped lines, so the follower waited for the outcome.
  expect(read(entries, 'stdout')).toEqual(lines);
});

test('a flood on one stream does not make a page of each line of the other', () => {
  const flood = text(numbered(0, 40_000));
  const writes = Array.from({ length: 10 }, (): Write[] => [
    ['stdout', flood],
    ['stderr', 'tick\n'],
  ]).flat();
  expect(entriesOf(writes).filter(({ type }) => type === 'log')).toHaveLength(1);
});

test('without pages, a window has the latest lines', () => {
  const log = new CommandLog({ maxValueBytes: LIMITS.valueBytes }, []);
  log.read({ stdout: Buffer.from(text(numbered(0, 5000))), stderr: NONE });
  const lines = read([{ type: 'window', window: { ...EFFECT, ...log.window(undefined, false)! }, isLast: true }]);
  expect([lines[0], lines.at(-1)]).toEqual([expect.stringContaining('left out'), 'line 4999']);
});

test('binary output and endless lines fit a heartbeat and a payload', () => {
  const noise = Buffer.from(Array.from({ length: 400_000 }, (_, at) => (at * at + (at >> 7)) % 256));
  const writes: Write[] = [
    ['stdout', noise],
    ['stderr', Buffer.alloc(3_000_000, 1)],
    ['stdout', noise],
  ];
  const entries = entriesOf(writes, { maxValueBytes: LIMITS.inlineValueBytes, killed: true });
  const windows = entries.filter(({ type }) => type === 'window');
  expect(windows.length).toBeGreaterThan(0);
  expect(Math.max(...windows.map(bytesOf))).toBeLessThan(12_000);
  expect(bytesOf(stored(entries))).toBeLessThan(2 * LIMITS.inlineLogBytes);
  expect(read(entries, 'stderr')).toEqual([expect.stringContaining('[… 2,992,000 characters left out …]')]);
});

test('what the result holds is not stored again', () => {
  const quick = (stdout: string) => {
    const log = new CommandLog({ maxValueBytes: LIMITS.valueBytes }, []);
    const result = { code: 0, stdout, stderr: '' };
    log.exited({ stdout: Buffer.from(stdout), stderr: NONE });
    return { ...BASE, result, log: log.finish(result, result, true) };
  };
  expect(quick('hello\n').log).toBeUndefined();
  const large = quick(text(numbered(0, 200_000)));
  expect(bytesOf(large.log)).toBeLessThan(200);
  const lines = read([{ type: 'outcome', outcome: large }]);
  expect([lines[0], lines.at(-1)]).toEqual(['line 0', 'line 199999']);
  expect(text(lines).length).toBeLessThan(LIMITS.logBytes);
});

test('a command that runs again after a crash prints from its first line again', () => {
  const log = new CommandLog({ maxValueBytes: LIMITS.valueBytes }, []);
  log.read({ stdout: Buffer.from(text(numbered(0, 2000))), stderr: NONE });
  const page = log.page()!;
  log.begin(1);
  log.read({ stdout: Buffer.from('again\n'), stderr: NONE });
  const outcome = { ...BASE, log: logAfter(log.finish(undefined, undefined, true)!, page.next) };
  const entries: LogEntry[] = [
    { type: 'log', page: { ...EFFECT, ...page } },
    { type: 'outcome', outcome },
  ];
  expect(read(entries)).toEqual([...numbered(0, 2000), 'again']);
});

test('an outcome of format 1 shows the output in its result, or in its error', () => {
  const lines = (more: Partial<Outcome>) => read([{ type: 'outcome', outcome: { ...BASE, ...more } }]);
  expect(lines({ result: { code: 0, stdout: 'a\r\nb', stderr: 'c\n' } })).toEqual(['a', 'b', 'c']);
  expect(lines({ fault: { kind: 'timeout', message: 'Late.', stderr: 'stuck' } })).toEqual(['stuck']);
  expect(lines({ type: 'tool', input: 'shell {"command":"ls"}', result: 'a.txt\n' })).toEqual(['a.txt']);
  expect(lines({ type: 'tool', input: 'file__read {}', result: { stdout: 'data' } })).toEqual([]);
});

test.each([
  ['::error::x', 'steps[0] (a b) | ::error::x\n'],
  ['10%\r::stop-commands::x', 'steps[0] (a b) | 10%\nsteps[0] (a b) | ::stop-commands::x\n'],
  ['see ##vso[task.complete]', 'steps[0] (a b) | see ## vso[task.complete]\n'],
  ['\x1b[31mred\x1b[0m\x1b]0;title\x07', 'steps[0] (a b) | red\\u001b]0;title\\u0007\n'],
  ['', 'steps[0] (a b) | \n'],
])('the line %j is printed as text under its step', (line, printed) => {
  expect(logPrinter(render)({ step: 'steps[0]', label: 'a\nb', stream: 'stdout', text: line })).toBe(printed);
});

test('the output that an error quotes gives no command to a CI service', () => {
  expect(quotedOutput('a\n  ::error::x\n##[error]y').split(/\n */)).toEqual(['  a', '| ::error::x', '## [error]y']);
});
