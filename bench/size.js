// The largest jobs, each on a fresh worker so that its peak memory is the job's own.
import { ECHO, pipeline, range, SANDBOX_OFF } from './lab.js';
import { compare, report, show, time } from './measure.js';

async function longestHistory(client, id) {
  let longest = 0;
  for await (const { historyLength } of client.workflow.list({ query: `WorkflowId STARTS_WITH '${id}'` })) {
    longest = Math.max(longest, historyLength);
  }
  return longest;
}

async function measure(lab, address, title, steps, expected, input) {
  const project = await lab.project(address, { 'qanat.yaml': SANDBOX_OFF });
  let id;
  const ms = await time(async () => {
    const { run_id, output } = await project.result(pipeline(steps), input);
    id = run_id;
    return output;
  }, expected);
  const events = await longestHistory(await lab.client(address), id);
  const peak = project.memoryMb('VmHWM');
  report(title, show(ms), `${events} events`, `${Math.round(peak)} MB`, `<= 1024 MB${peak <= 1024 ? '' : ' MISSED'}`);
  return ms;
}

const numbers = (count) => `shell: {command: seq ${count}, parse: lines}`;
const SUM = 'collect: {transform: {value: sum(pipe)}}';
const triangle = (count) => (count * (count + 1)) / 2;

async function scaling(lab, title, small, stepsFor, expected = triangle) {
  const address = await lab.tunedServer();
  const times = [];
  for (const count of [small, 10 * small]) {
    times.push([
      await measure(lab, address, `${title}: ${count.toLocaleString('en')}`, stepsFor(count), expected(count)),
    ]);
  }
  compare(`${title}, ten times the items`, times[1], times[0], '<= 12');
}

export const longFanOut = (lab) =>
  scaling(lab, '`for_each` of commands', 10_000, (count) => [
    numbers(count),
    `for_each: {on_error: abort, do: ${ECHO}, ${SUM}}`,
  ]);

export const longFold = (lab) =>
  scaling(lab, '`fold` of commands', 1000, (count) => [
    numbers(count),
    `fold: {init: "0", do: {shell: {command: !expr "'echo $((' + str(acc) + ' + ' + item + '))'"}}, output: sum}`,
  ]);

export const manyTransforms = (lab) =>
  scaling(lab, '`for_each` of transforms', 100_000, (count) => [
    numbers(count),
    `for_each: {on_error: abort, do: {transform: {value: parse_json(item)}}, ${SUM}}`,
  ]);

export async function largeValues(lab) {
  const address = await lab.tunedServer();
  const letters = (bytes, keys = '') => `shell: {command: "head -c ${bytes} /dev/zero | tr '\\\\0' a"${keys}}`;
  await measure(
    lab,
    address,
    'a 50 MB value between two steps',
    [letters(50e6), 'shell: {command: "tr -cd a | wc -c"}'],
    50e6,
  );
  const each = `for_each: {over: items, on_error: abort, do: {shell: {command: wc -c, stdin: !expr big}}, ${SUM}}`;
  await measure(lab, address, 'a 1 MB store seen by 1,000 items', [letters(1e6, ', output: big'), each], 1e9, {
    items: range(1000),
  });
}
