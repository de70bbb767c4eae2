import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { expect, test } from '@jest/globals';
import { readConfig } from '../../src/project/config/read.ts';
import { EmbeddedProject } from '../embedded/embedded-project.ts';
import { project } from '../support/project.ts';
import { config, PIPELINES, registered } from './support.ts';

test.each([
  ['{pipeline: a}', /:3:5: A trigger takes one of/],
  ['{pipeline: a, event: E, schedule: 1m}', /A trigger takes one of/],
  ['{event: E}', /takes 'pipeline', or for a webhook 'emit'/],
  ['{emit: A, event: E}', /'emit' can be used only with 'webhook'/],
  ['{emit: A, webhook: w, secret_env: S, key: ctx.id}', /Without the tag !expr/],
  ['{pipeline: a, webhook: w}', /needs a secret/],
  ['{pipeline: a, event: E, timezone: UTC}', /'timezone' can be used only with 'schedule'/],
  ['{pipeline: a, schedule: "61 * * * *"}', /:3:29: '61' is not a valid minute/],
  ['{pipeline: a, schedule: "* * * *"}', /five cron fields/],
  ['{pipeline: a, schedule: "*/0 * * * *"}', /step is at least 1/],
  ['{pipeline: a, schedule: "0 0 30 2 *"}', /never runs/],
  ['{pipeline: a, schedule: "0 0 * * 2#6"}', /#1 to #5/],
  ['{pipeline: a, schedule: "0 0 * * 9#1"}', /not a valid weekday/],
  ['{pipeline: a, schedule: "0 0 L-2 * *"}', /not a valid day of the month/],
  ['{pipeline: a, event: E, catch_up: all}', /'catch_up' can be used only with 'schedule'/],
  ['{pipeline: a, watch: "*.csv", stable_for: soon}', /expected a duration/],
  ['{pipeline: a, webhook: w, secret_env: S, scheme: paypal}', /scheme/],
  [
    '{pipeline: a, webhook: w, secret_env: S}\n  - {pipeline: b, webhook: w, secret_env: S, scheme: slack}',
    /another scheme/,
  ],
  ['{pipeline: a, schedule: 100ms}', /whole number of seconds/],
  ['{pipeline: a, schedule: "@daily", timezone: Mars/Olympus}', /no time zone/],
  ['{pipeline: a, event: E, if: "ctx.a >"}', /:3:41: /],
  ['{pipeline: a, event: E, input: {a: [!expr ctx.b]}}', /whole input of a trigger/],
  ['{pipeline: a, event: E, input: {a: !secret TOKEN}}', /!secret has a meaning only/],
])('%s is refused with its place', (trigger, message) => {
  expect(() => readConfig(config([trigger]))).toThrow(message);
});

const FILES = {
  ...PIPELINES,
  ...registered('needs', '[{transform: {value: ctx.n}}]', 'inputs: {n: {type: number}}'),
  'qanat.yaml': config([
    '{pipeline: shw, event: E}',
    '{pipeline: show, webhook: w, secret_env: NOT_SET}',
    '{pipeline: show, event: E, as: nobody}',
    '{pipeline: needs, schedule: 1h}',
    '{pipeline: needs, schedule: 1h, input: {n: many}}',
    '{pipeline: absent, webhook: off, secret_env: NOT_SET, enabled: false}',
  ]),
};

test('a worker does not start while an enabled trigger can never work', async () => {
  const { code, stderr } = await (await project(FILES)).worker.finished;
  expect(code).toBe(3);
  expect(stderr).toMatch(/qanat.yaml:3:5.*'show'.*:4:5.*NOT_SET.*:5:5.*nobody.*:6:5.*needs the input 'n'.*:7:5.*many/s);
  expect(stderr).not.toContain('absent');
});

test('`qanat up` refuses them too, and starts no server', async () => {
  const p = new EmbeddedProject(FILES);
  expect(await p.cli(['up'])).toMatchObject({ code: 3, stderr: expect.stringContaining('NOT_SET') });
  expect(p.status.server).toBeUndefined();
});

test('`qanat validate` finds them, and asks for no secret', async () => {
  const { code, stderr } = await (await project(FILES, { worker: false })).cli(['validate']);
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining("Trigger 'E' cannot work") });
  expect(stderr).not.toContain('is not set');
});

test('`qanat up` refuses a port that another program holds', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const listen = `webhooks: {listen: "127.0.0.1:${(server.address() as AddressInfo).port}"}`;
  const settings = config(['{pipeline: show, webhook: w, secret_env: HOOK}'], listen);
  const p = new EmbeddedProject({ ...PIPELINES, 'qanat.yaml': settings, '.env': 'HOOK=something' });
  const finished = await p.cli(['up']).finally(() => server.close());
  expect(finished).toMatchObject({ code: 3, stderr: expect.stringContaining('Another process holds') });
});
