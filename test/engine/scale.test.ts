import { readdirSync, statSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}', note: 'x' });
});

const range = (length: number) => Array.from({ length }, (_, index) => index);
const READ = '{tool: {name: file__read, args: {path: note}}}';

/** The types of a run's workflows, and the length of the longest history. */
async function histories(id: string): Promise<{ types: string[]; longest: number }> {
  const { events } = await (await p.temporal()).workflow.getHandle(id).fetchHistory();
  const found = { types: [] as string[], longest: events!.length };
  for (const { childWorkflowExecutionStartedEventAttributes: child } of events!) {
    if (!child) continue;
    const inner = await histories(child.workflowExecution!.workflowId!);
    found.types.push(child.workflowType!.name!, ...inner.types);
    found.longest = Math.max(found.longest, inner.longest);
  }
  return found;
}

test('a long fan-out runs in slices, keeps its order, and reads the list that it was piped', async () => {
  const { data } = await p.run(
    pipeline(`  - shell: {command: seq 0 2499, parse: lines}
  - for_each:
      on_error: abort
      do: {shell: {command: !expr "'echo ' + item + ' >> log; echo $((' + item + ' + $(wc -c)))'"}}
      collect: {transform: {value: pipe}}`),
  );
  const stdinBytes = JSON.stringify(range(2500).map(String)).length;
  expect(data.output).toEqual(range(2500).map((item) => item + stdinBytes));
  expect(p.lines('log')).toHaveLength(2500);
  const { types, longest } = await histories(data.run_id);
  expect(types.length).toBeGreaterThanOrEqual(3);
  expect(longest).toBeLessThan(8000);
});

test('one slow item holds up neither its own slice nor the next', async () => {
  const output = await p.output(
    pipeline(`  - for_each:
      over: ctx.items
      max_parallel: 4
      on_error: abort
      do:
        steps:
          - shell: {if: item == 0, command: "until [ -e last ]; do sleep 0.05; done"}
          - tool: {if: item == 1499, name: file__write, args: {path: last, content: ""}}
          - ${READ}
          - transform: {value: item}
      collect: {transform: {value: pipe}}`),
    { items: range(1500) },
  );
  expect(output).toEqual(range(1500));
});

test('a wide fan-out has exactly max_parallel items running', async () => {
  const meet =
    'echo x >> here; until [ $(wc -l < here) -ge 60 ]; do sleep 0.2; done; sleep 0.5; wc -l < here; echo x >> seen; until [ $(wc -l < seen) -ge 60 ]; do sleep 0.2; done';
  const output = await p.output(
    pipeline(`  - for_each:
      over: ctx.items
      max_parallel: 60
      on_error: abort
      do: {shell: {command: "${meet}"}}
      collect: {transform: {value: "count(filter(pipe, n -> n == 60))"}}`),
    { items: range(70) },
  );
  expect(output).toBe(60);
});

test('a long fold rolls over into children, with its acc and the output of its `do`', async () => {
  const { data } = await p.run(
    pipeline(`  - fold:
      over: ctx.items
      init: "0"
      until: acc >= 2100
      output: total
      do:
        steps:
          - ${READ}
          - transform: {value: "acc + 1"}`),
    { items: range(2400) },
  );
  expect(data.output).toBe(2100);
  expect((await histories(data.run_id)).types).toContain('fold');
});

test('a long sequence rolls over into children, which hand back what they stored', async () => {
  const steps = range(2100).flatMap((index) => [`  - ${READ}`, `  - transform: {value: n + ${index}, output: n}`]);
  const { data } = await p.run(pipeline(steps.join('\n')), { n: 0 });
  expect(data.named_stores).toEqual({ n: (2099 * 2100) / 2 });
  expect((await histories(data.run_id)).types).toContain('sequence');
});

test('a million transforms run in the workflow itself', async () => {
  const { data } = await p.run(
    pipeline(`  - transform: {value: "flatten(map(ctx.items, a -> ctx.items))"}
  - fold: {init: "0", do: {transform: {value: acc + item}}, output: total}`),
    { items: range(1000) },
  );
  expect(data.output).toBe(1000 * 499_500);
  expect((await histories(data.run_id)).types).toEqual([]);
});

test('a large store that many children see is stored once', async () => {
  const stored = () =>
    readdirSync(p.path('.qanat/values'), { recursive: true, encoding: 'utf8' })
      .map((name) => statSync(p.path(`.qanat/values/${name}`)))
      .reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0);
  const before = stored();
  const output = await p.output(
    pipeline(`  - shell: {command: "head -c 1000000 /dev/zero | tr '\\\\0' b", output: big}
  - for_each:
      over: ctx.items
      on_error: abort
      do:
        for_each:
          items: [1, 2, 3]
          on_error: abort
          do: {shell: {command: wc -c, stdin: !expr big}}
          collect: {transform: {value: sum(pipe)}}
      collect: {transform: {value: sum(pipe)}}`),
    { items: range(12) },
  );
  expect(output).toBe(36_000_000);
  expect(stored() - before).toBeLessThan(4_000_000);
});

test.each([
  ['a command that never stops writing', '  - shell: {command: "yes"}', '64 MiB'],
  ['a map of maps of maps', '  - transform: {value: "map(items, a -> map(items, b -> map(items, c -> a)))"}', 'limit'],
  [
    'a value that doubles',
    '  - fold: {over: "slice(items, 0, 60)", init: "[1]", do: {transform: {value: "[acc, acc]"}}, output: r}',
    '64 MiB',
  ],
  [
    'a value nested without end',
    '  - fold: {over: items, init: "[]", do: {transform: {value: "[acc]"}}, output: r}',
    '500',
  ],
  [
    'a fan-out of too many items',
    '  - for_each: {over: "flatten(map(items, a -> items + [0]))", on_error: continue, do: {shell: {command: "true"}}, collect: {transform: {value: "1"}}}',
    '1000000',
  ],
])('%s is refused by its limit', async (_, steps, limit) => {
  const { data } = await p.run(pipeline(steps), { items: range(1000) });
  expect(data.error).toMatchObject({ kind: 'limit', message: expect.stringContaining(limit) });
});
