import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { scratchFolder } from '../support/folders.ts';
import { pipeline, until } from '../support/project.ts';
import { EmbeddedProject, shell } from './embedded-project.ts';

/** It is in every kind of text that a run has. */
const WORD = 'salary';
const it = new EmbeddedProject({
  'qanat.yaml':
    'triggers: [{pipeline: tick, schedule: "@yearly"}, {pipeline: pay, event: RunFailed, if: "ctx.run_id != \'run\'"}]',
  ...shell('pay', 'echo paid >> effects'),
  ...shell('tick', 'echo ticked >> ticks'),
  [`${WORD}.yaml`]: `pipeline: ${WORD}
steps:
  - shell: {command: 'echo ${WORD}; sleep 1; seq 20000', label: ${WORD}, output: large}
  - ask: {prompt: '${WORD}?', choices: [${WORD}]}
  - for_each:
      items: [${WORD}]
      on_error: abort
      do: {fail: {message: ${WORD} is too high}}
      collect: {transform: {value: pipe}}`,
});
// As on macOS, or where users may not make namespaces.
it.env.PATH = `${scratchFolder({ bwrap: '#!/bin/sh\nexit 1' })}:${process.env.PATH}`;

/** All that another user has. */
let plain: Client;
beforeAll(async () => {
  await it.cli(['up']);
  plain = new Client({ connection: await Connection.connect({ address: it.status.server!.address }) });
});
afterAll(() => plain.connection.close());

async function failureOf(id: string) {
  const handle = plain.workflow.getHandle(id);
  await handle.result().catch(Boolean);
  const { failure } = (await handle.fetchHistory()).events!.at(-1)!.workflowExecutionFailedEventAttributes!;
  return { message: failure!.message, type: failure!.applicationFailureInfo!.type };
}

test("the server holds no text of a run, and the owner's commands show all of it", async () => {
  const attached = it.spawnCli(['run', `${WORD}.yaml`, '--id', 'run', '--on-settle', 'deliver']);
  await until(() => attached.output.stderr.includes(`${WORD}?`));
  expect((await it.cli(['answer', 'run', 'wrong'])).stderr).toContain(WORD);
  const { outcome } = await plain.workflowService.updateWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: 'run' },
    request: { meta: { updateId: 'other' }, input: { name: 'answer' } },
  });
  expect(outcome!.failure!.message).toMatch(/^Encrypted/);
  await it.cli(['answer', 'run', WORD]);
  expect(await attached.finished).toMatchObject({ code: 1, stderr: expect.stringContaining(`${WORD} is too high`) });
  for (const command of [['runs'], ['logs', 'run']]) expect((await it.cli(command)).stdout).toContain(WORD);

  expect(await failureOf('run')).toMatchObject({ message: expect.stringMatching(/^Encrypted/) });
  const files = readdirSync(it.path('.qanat/server')).filter((name) => name.startsWith('temporal.db'));
  const database = files.map((name) => readFileSync(it.path(`.qanat/server/${name}`), 'latin1')).join();
  expect(database).toContain('runPipeline');
  expect(database.match(new RegExp(`.{0,60}${WORD}.{0,20}`, 'gs'))).toBeNull();
});

test('a plain client starts no run, and is told what to do', async () => {
  const options = { workflowId: 'own', taskQueue: 'qanat', args: [{ pipeline: 'pay' }] };
  await expect(plain.workflow.execute('runPipeline', options)).rejects.toMatchObject({
    cause: { type: 'denied', message: expect.stringContaining('`qanat run`') },
  });
  const { events } = await plain.workflow.getHandle('own').fetchHistory();
  expect(events!.some((event) => event.startChildWorkflowExecutionInitiatedEventAttributes)).toBe(false);
  expect(it.has('effects')).toBe(false);
});

test("the owner's request starts only one run, and the owner can use its id again", async () => {
  await it.cli(['run', 'pay', '--id', 'paid']);
  const { events } = await plain.workflow.getHandle('paid').fetchHistory();
  const { input, workflowType, taskQueue } = events![0]!.workflowExecutionStartedEventAttributes!;
  for (const workflowId of ['paid', 'paid-2030-01-02T03:04:05Z']) {
    const request = { namespace: 'default', workflowId, workflowType, taskQueue, input, requestId: randomUUID() };
    await plain.workflowService.startWorkflowExecution(request);
    expect(await failureOf(workflowId)).toMatchObject({ type: 'denied' });
  }
  expect(it.lines('effects')).toEqual(['paid']);

  it.write({ 'again.yaml': pipeline('  - transform: {value: "1"}') });
  expect(await it.cli(['run', 'again.yaml', '--id', 'paid'])).toMatchObject({ code: 0, stdout: '1\n' });
});

test('a schedule fires when it is due, and not when a plain client triggers it', async () => {
  const first = async () => (await plain.schedule.list()[Symbol.asyncIterator]().next()).value;
  const { scheduleId } = await until(first);
  await plain.schedule.getHandle(scheduleId).trigger();
  const slot = await until(async () => {
    const { info } = await plain.workflowService.describeSchedule({ namespace: 'default', scheduleId });
    return info?.recentActions?.[0]?.startWorkflowResult?.workflowId;
  });
  await plain.workflow.getHandle(slot).result().catch(Boolean);
  expect((await it.cli(['runs'])).stdout).not.toContain('tick');

  it.write({ 'qanat.yaml': 'triggers: [{pipeline: tick, schedule: 2s}]' });
  await until(() => it.has('ticks'));
});
