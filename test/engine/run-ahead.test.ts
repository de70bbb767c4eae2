/** A worker runs ahead of its workflow. It must do nothing that the workflow would not have done, and nothing twice. */
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { readOutcomes } from '../../dist/client/inspect/history.js';
import { pipeline, project, until } from '../support/project.ts';

const p = await project();
beforeEach(() => p.write({ log: '' }));

const range = (length: number) => Array.from({ length }, (_, index) => index);
const note = (value: string, then = '') =>
  `{shell: {command: !expr "'echo ' + str(${value}) + ' >> log; ${then}echo ' + str(${value})"}}`;
const forEach = (step: string, more: string) =>
  pipeline(`- for_each: {over: items, ${more}, do: ${step}, collect: {transform: {value: pipe}}}`);
const logged = () => p.lines('log').map(Number);
const sorted = () => logged().sort((a, b) => a - b);

/** The local activities of one workflow. */
async function markersOf(id: string): Promise<number> {
  const { events } = await (await p.temporal()).workflow.getHandle(id).fetchHistory();
  return events!.filter((event) => event.markerRecordedEventAttributes).length;
}

async function outcomeKeys(id: string): Promise<string[]> {
  const keys = [];
  for await (const { key } of readOutcomes(await p.temporal(), id, {})) keys.push(key);
  return keys;
}

test.each([
  [
    'a sequence',
    range(60)
      .map(() => `- ${note('(pipe or 0) + 1')}`)
      .join('\n'),
  ],
  ['a fold', `- fold: {items: ${JSON.stringify(range(60))}, init: "0", output: last, do: ${note('acc + 1')}}`],
  ['a repeat', `- repeat: {init: "0", until: acc == 60, max: 99, do: {steps: [${note('acc + 1')}]}}`],
])('the commands of %s share local activities, and each gets the result before it', async (_name, steps) => {
  const { data } = await p.run(pipeline(steps));
  expect([data.output, logged()]).toEqual([60, range(60).map((n) => n + 1)]);
  expect(await markersOf(data.run_id)).toBeLessThan(40);
  const records = (await (await p.qanat.latest(data.run_id)).steps()).filter(({ kind }) => kind === 'shell');
  expect(records.map(({ output }) => output)).toEqual(logged());
});

test('no command runs past a failure, a false `if`, a question or a lock', async () => {
  const run = await p.start(
    pipeline(`- ${note('1')}
- {shell: {if: pipe == 2, command: echo 9 >> log}}
- ${note('2')}
- ask: {prompt: Go?}
- ${note('3')}
- {concurrency: {key: k}, steps: [${note('4')}, {shell: {command: exit 1}}, ${note('9')}]}
- ${note('9')}
finally: [${note('5')}]`),
  );
  await until(async () => (await run.questions()).length);
  expect(logged()).toEqual([1, 2]);
  await run.answer('yes');
  expect([(await run.result()).status, logged()]).toEqual(['error', [1, 2, 3, 4, 5]]);
});

test('a loop that outgrows its history has each outcome in exactly one', async () => {
  const items = range(2100);
  const read = '{tool: {name: file__read, args: {path: log}}}';
  const { data } = await p.run(pipeline(`- fold: {over: items, init: "0", output: last, do: ${read}}`), { items });
  const keys = await outcomeKeys(data.run_id);
  expect([keys.length, new Set(keys).size]).toEqual([items.length, items.length]);
});

test.each([
  ['a fold', pipeline(`- fold: {over: items, init: "0", output: last, do: ${note('item', 'sleep 0.02; ')}}`)],
  ['a fan-out', forEach(note('item', 'sleep 0.02; '), 'max_parallel: 4, on_error: abort')],
])(
  'when %s is cancelled, every command that began has its outcome, and none begins later',
  async (_name, definition) => {
    const run = await p.start(definition, { items: range(5000) });
    await until(() => logged().length > 30);
    await run.cancel();
    expect((await run.result()).status).toBe('cancelled');
    const count = logged().length;
    await sleep(300);
    expect([logged().length, (await outcomeKeys(run.id)).length]).toEqual([count, count]);
  },
);

test('a killed worker repeats nothing that it had run ahead', async () => {
  const items = range(300);
  const run = await p.start(forEach(note('item', 'sleep 0.01; '), 'max_parallel: 4, on_error: abort'), { items });
  await until(() => logged().length > 30);
  await p.killWorker();
  p.startWorker();
  expect([(await run.result()).data.output, sorted()]).toEqual([items, items]);
});

test('a fan-out keeps to its slots, its order and its policy, whichever items are slow, skipped or fail', async () => {
  const item = fc.record({
    ms: fc.constantFrom(0, 0, 0, 10),
    code: fc.constantFrom(...Array(14).fill(0), 1),
    skip: fc.boolean(),
  });
  const step = `{shell: {if: not item.skip, command: !expr "'echo 1 >> log; sleep ' + str(item.ms / 1000) + '; echo -1 >> log; exit ' + str(item.code)"}}`;
  const policy = fc.constantFrom('abort', 'continue');
  const property = fc.asyncProperty(
    fc.array(item, { minLength: 30, maxLength: 60 }),
    fc.integer({ min: 1, max: 5 }),
    policy,
    async (items, slots, onError) => {
      p.write({ log: '' });
      const { status, data } = await p.run(forEach(step, `max_parallel: ${slots}, on_error: ${onError}`), { items });
      let running = 0;
      for (const change of logged()) {
        running += change;
        expect(running).toBeLessThanOrEqual(slots);
      }
      const wanted = items.flatMap(({ skip }, index) => (skip ? [] : index));
      const failing = wanted.filter((index) => items[index]!.code !== 0);
      const began = (await outcomeKeys(data.run_id))
        .map((key) => Number(/do\[(\d+)/.exec(key)![1]))
        .sort((a, b) => a - b);
      expect([running, logged().length]).toEqual([0, 2 * began.length]);
      expect(began).toEqual(onError === 'abort' && failing.length > 0 ? wanted.slice(0, began.length) : wanted);
      if (onError === 'continue') expect(data.dropped).toHaveLength(failing.length);
      else expect(status).toBe(failing.length > 0 ? 'error' : 'ok');
      if (onError === 'abort' && slots === 1 && failing.length > 0) expect(began.at(-1)).toBe(failing[0]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 16, endOnFailure: true });
});

test('each item gets its own large stdin, also when it differs from that of the item before', async () => {
  const text = "join(map(range(2000 + item - mod(item, 3)), n -> str(n)), '')";
  const step = `{shell: {command: wc -c, stdin: !expr "${text}"}}`;
  const sizes = range(90).map((item) => range(2000 + item - (item % 3)).join('').length);
  expect(await p.output(forEach(step, 'max_parallel: 4, on_error: abort'), { items: range(90) })).toEqual(sizes);
});
