import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});

/** Adds a line to a file, and gives the number of its lines. */
const count = (file: string) => `{shell: {command: 'echo x >> ${file}; wc -l < ${file}'}}`;

test.concurrent('it runs until its result is good, and pauses between the rounds only', async () => {
  const run = await p.start(pipeline(`  - repeat: {do: ${count('poll')}, until: acc == 3, every: 50ms, max: 3}`));
  expect((await run.result()).data.output).toBe(3);
  const { events } = await (await p.temporal()).workflow.getHandle(run.id).fetchHistory();
  expect(events!.filter((event) => event.timerFiredEventAttributes)).toHaveLength(2);
  const steps = await run.steps();
  expect(steps.map(({ step }) => step)).toEqual(['steps[0]', ...[0, 1, 2].map((n) => `steps[0].do[${n}]`)]);
  expect(steps[0]!.items!.done).toBe(3);
});

test.concurrent('acc starts as init or null, and the item around the step stays visible', async () => {
  const steps = `  - for_each:
      items: [2, 3]
      on_error: abort
      do: {repeat: {init: 1, do: {transform: {value: acc * item}}, until: acc > 20, max: 9}}
      collect: {repeat: {do: {transform: {value: "[acc, pipe]"}}, until: true, max: 1}}`;
  expect(await p.output(pipeline(steps))).toEqual([null, [32, 27]]);
});

test.concurrent('rounds that do not fit into one history go on in others', async () => {
  const steps = `  - repeat:
      init: 0
      do: {steps: [{transform: {value: "get(ctx, 'last', 0) + 1"}}], output: last}
      until: acc == 120000
      timeout: 1h`;
  const run = await p.start(pipeline(steps));
  expect((await run.result()).data.output).toBe(120_000);
  expect((await (await p.temporal()).workflow.getHandle(`${run.id}/2`).describe()).type).toBe('repeat');
  expect((await run.steps({ outline: true }))[0]!.items!.done).toBe(120_000);
}, 120_000);

test.concurrent('a poll that runs out fails as exhausted, and a retry polls again', async () => {
  const { data } = await p.run(pipeline(`  - repeat: {do: ${count('tries')}, until: acc == 4, max: 2}`));
  expect(data.error).toMatchObject({ kind: 'exhausted', step: 'steps[0]' });
  expect(data.error.message).toBe('`acc == 4` was not true after 2 rounds. The last result was 2.');
  expect((await (await p.qanat.retry(data.run_id)).result()).data.output).toBe(4);
});

test.concurrent('rounds that build on one another are reused, and each retry has max more', async () => {
  const page = `{shell: {command: 'echo $N >> pages; expr $N + 1', env: {N: !expr acc}}}`;
  const { data } = await p.run(pipeline(`  - repeat: {init: 0, do: ${page}, until: acc == 5, max: 2}`));
  const second: any = await (await p.qanat.retry(data.run_id)).result();
  expect(second.data.error.message).toContain('after 4 rounds');
  expect((await (await p.qanat.retry(data.run_id)).result()).data.output).toBe(5);
  expect(p.lines('pages')).toEqual(['0', '1', '2', '3', '4']);
});

test.concurrent.each([
  ['a pause', '{transform: {value: 1}}, every: 1h'],
  ['a command', '{shell: {command: sleep 50}}'],
  ['rounds without effects', '{transform: {value: 1}}'],
])('its timeout ends %s', async (_name, body) => {
  const { data } = await p.run(pipeline(`  - repeat: {until: false, timeout: 300ms, do: ${body}}`));
  expect(data.error).toMatchObject({ kind: 'exhausted', step: 'steps[0]', message: expect.stringContaining('0.3 s') });
});

test.concurrent('a test does not pause, and runs the rounds that fit into the timeout', async () => {
  const definition = pipeline('  - repeat: {do: {transform: {value: 1}}, until: false, every: 1h, timeout: 3h}');
  expect((await p.run({ definition, real: [] })).data.error.message).toContain('after 3 rounds');
});

test.concurrent('a cancel ends a pause', async () => {
  const run = await p.start(pipeline(`  - repeat: {do: ${count('once')}, until: false, every: 1h, timeout: 1d}`));
  await until(() => p.has('once'));
  await run.cancel();
  expect((await run.result()).status).toBe('cancelled');
  expect(p.lines('once')).toHaveLength(1);
});

test.concurrent.each([
  ['until: true', "needs 'max' (rounds) or 'timeout'"],
  ['max: 3', "'until' is missing"],
  ['until: true, max: 0', "'max'"],
  ['until: true, max: 3, every: 99999d', 'limit of 3660 days'],
  ['until: true, timeout: soon', 'a duration such as'],
  ['until: item == 1, max: 3', "'item' exists only inside"],
])('repeat with %s is refused before anything runs', async (keys, message) => {
  const { data } = await p.run(pipeline(`  - shell: {command: touch ran}\n  - repeat: {do: ${count('ran')}, ${keys}}`));
  expect(data.error).toMatchObject({ kind: 'invalid', message: expect.stringContaining(message) });
  expect(p.has('ran')).toBe(false);
});
