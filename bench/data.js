// Reading a CSV, on a fresh worker so that its peak memory is the job's own.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { pipeline, range, SANDBOX_OFF } from './lab.js';
import { alternate, bound, compare, median, medianTime, report, show } from './measure.js';

const ROWS = 200_000;
const CITIES = ['Köln', 'São Paulo', 'New York', '東京'];
const row = (id) =>
  `${id},"Name, ${id}",user${id}@example.com,${CITIES[id % 4]},${id % 977}.50,2030-01-${10 + (id % 20)}\n`;
const csv = (rows) => `id,name,email,city,balance,since\n${range(rows).map(row).join('')}`;

export async function readCsv(lab) {
  const large = csv(ROWS);
  const files = {
    'one.csv': csv(1),
    'small.csv': csv(ROWS / 10),
    'large.csv': large,
    'wide.csv': csv(3 * ROWS),
    'huge.csv': large.repeat(5),
  };
  const project = await lab.project(await lab.tunedServer(), { 'qanat.yaml': SANDBOX_OFF, ...files });
  const definition = pipeline([
    'tool: {name: file__read, args: {path: !expr path, parse: csv}}',
    'transform: {value: count(pipe.data)}',
  ]);
  const read = (path) => () => project.output(definition, { path });
  const times = await alternate({
    one: [read('one.csv'), 1],
    small: [read('small.csv'), ROWS / 10],
    large: [read('large.csv'), ROWS],
    library: [async () => parse(readFileSync(join(project.root, 'large.csv')), { columns: true }).length, ROWS],
  });
  const alone = times.library.map((ms) => ms + median(times.one));
  compare(
    '`file__read` of a CSV of 200,000 rows, against the library and a run of one row',
    times.large,
    alone,
    '<= 2',
  );
  compare('200,000 rows, against 20,000', times.large, times.small, '<= 12');
  bound("The worker's peak memory", project.memoryMb('VmHWM'), 1024, 'MB');

  for (const [path, what] of [
    ['huge.csv', 'a file that is over the limit'],
    ['wide.csv', '600,000 rows, which are over it only as maps'],
  ]) {
    const refuse = async () => (await project.qanat.run({ definition, input: { path } })).data.error.message;
    report(`Refusing ${what}`, show(await medianTime(refuse, /limit of 64 MiB/, 1)), '', '', '');
  }
}
