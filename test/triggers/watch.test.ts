import { appendFileSync, chmodSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { project, until } from '../support/project.ts';
import { config, registered } from './support.ts';

const LOAD = registered(
  'load',
  `[{shell: {command: 'echo "$P $(cat "$P")" >> loaded', env: {P: !expr ctx.path}}}]`,
  'inputs: {path: {type: string}}',
);
const watching = (pattern: string, more = '') => ({
  ...LOAD,
  'qanat.yaml': config([`{pipeline: load, watch: "${pattern}", stable_for: 1s, ${more}}`]),
});

test.concurrent('each new or changed file gets one run once it is whole, also through kill -9', async () => {
  const p = await project({
    ...watching('in (new)/*.csv'),
    'in (new)/a.csv': '1',
    'in (new)/.b.csv': '',
    'in (new)/c.txt': '',
  });
  const loaded = (count: number) => until(() => p.lines('loaded').length >= count);
  await loaded(1);
  for (let piece = 0; piece < 8; piece++) {
    appendFileSync(p.path('in (new)/slow.csv'), 'x');
    await sleep(200);
  }
  await loaded(2);
  await p.killWorker();

  // As if the worker had died between starting a run and noting that.
  const [folder] = readdirSync(p.path('.qanat/watched'));
  for (const name of readdirSync(p.path(`.qanat/watched/${folder}`))) {
    const file = p.path(`.qanat/watched/${folder}/${name}`);
    writeFileSync(file, readFileSync(file, 'utf8').replace(',"isStarted":true', ''));
  }
  chmodSync(p.path('in (new)/slow.csv'), 0o600);
  p.write({ 'in (new)/a.csv': '2', 'in (new)/$(late) é.csv': '3' });
  p.startWorker();
  p.startWorker();
  await loaded(4);

  renameSync(p.path('in (new)/a.csv'), p.path('a.csv'));
  await until(() => readdirSync(p.path(`.qanat/watched/${folder}`)).length === 2);
  renameSync(p.path('a.csv'), p.path('in (new)/a.csv'));
  await loaded(5);
  const names = ['$(late) é.csv 3', 'a.csv 1', 'a.csv 2', 'a.csv 2', 'slow.csv xxxxxxxx'];
  expect(p.lines('loaded').sort()).toEqual(names.map((name) => `in (new)/${name}`));
});

test.concurrent('in a fleet the run goes to the folder that has the file, and a failed `if` goes to the inbox', async () => {
  const files = watching('in/*', `if: "ctx.path != 'in/bad' or ctx.missing"`);
  const one = await project(files);
  await project(files, { taskQueue: one.taskQueue });
  await until(async () => (await one.pollers()) === 2);
  one.write(Object.fromEntries([...'abcdef', 'bad'].map((name) => [`in/${name}`, name])));
  await until(() => one.lines('loaded').length === 6);
  const [item] = await until(async () => (await one.qanat.inbox()).length > 0 && one.qanat.inbox());
  expect(item).toMatchObject({ data: { error: { message: expect.stringContaining('missing') } } });
});

test.concurrent('a folder in place of a pattern is a mistake', async () => {
  const p = await project({ ...watching('in'), 'in/a': '' }, { worker: false });
  expect(await p.cli(['validate'])).toMatchObject({ code: 2, stderr: expect.stringContaining('such as in/*') });
});
