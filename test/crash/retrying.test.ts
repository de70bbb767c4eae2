// What is tried again until it works is in the worker's log, once, and in `qanat status`.
import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const START_TIMER = 3;

/** The failure that `status` shows, once it has happened a few times. */
async function retrying(p: TestProject, id: string, failures: number) {
  const run = p.qanat.handle(id);
  return until(async () => {
    const { data } = (await (await run).status()) as any;
    return data.retrying?.find((found: any) => found.failures >= failures);
  });
}

const logged = (p: TestProject, words: string) =>
  p.worker.output.stderr.split('\n').filter((line) => line.includes(words));

test('an activity that keeps failing', async () => {
  const p = await project();
  const run = await p.start(
    pipeline('  - shell: {command: "echo began >> log; until [ -e go ]; do sleep 0.05; done"}'),
  );
  await until(() => p.has('log'));
  const log = p.path(`.qanat/journal/${readdirSync(p.path('.qanat/journal'))[0]}/log`);
  p.worker.kill('SIGSTOP');
  renameSync(log, `${log}.away`);
  mkdirSync(`${log}/folder`, { recursive: true });
  p.worker.kill('SIGCONT');

  expect(await retrying(p, run.id, 3)).toMatchObject({
    what: 'The activity step',
    message: expect.stringContaining('EISDIR'),
  });
  expect(logged(p, 'Activity failed').filter((line) => line.includes('"activityType":"step"'))).toEqual([
    expect.stringContaining('EISDIR'),
  ]);
  expect((await p.cli(['status', run.id])).stdout).toMatch(/The activity step has failed \d+ times.*EISDIR/);

  p.worker.kill('SIGSTOP');
  rmSync(log, { recursive: true });
  renameSync(`${log}.away`, log);
  p.worker.kill('SIGCONT');
  p.write({ go: '' });
  expect((await run.result()).status).toBe('ok');
  expect(p.lines('log')).toEqual(['began']);
});

test('work that follows an outcome and keeps failing', async () => {
  const p = await project({ '.qanat/placeholders/is-a-folder': '' });
  const run = await p.start(pipeline('  - shell: {command: "true", untrusted: true}'));
  expect(await retrying(p, run.id, 2)).toMatchObject({ what: 'Finishing steps[0]' });
  expect(logged(p, 'Finishing steps[0] failed')[0]).toContain(run.id);
  rmSync(p.path('.qanat/placeholders'), { recursive: true });
  await run.result();
});

test('a workflow task that keeps failing', async () => {
  const p = await project({}, { worker: false });
  const run = await p.start(pipeline('  - transform: {value: "1"}'));
  // As another version of the interpreter might, this writes a history that the real one cannot replay.
  const client = await p.temporal();
  const { workflowService } = client;
  const namespace = 'default';
  const { taskToken } = await client.withDeadline(Date.now() + 60_000, () =>
    workflowService.pollWorkflowTaskQueue({ namespace, taskQueue: { name: p.taskQueue } }),
  );
  const startTimerCommandAttributes = { timerId: '1', startToFireTimeout: { nanos: 1_000_000 } };
  const commands = [{ commandType: START_TIMER, startTimerCommandAttributes }];
  await workflowService.respondWorkflowTaskCompleted({ namespace, taskToken, commands });
  p.startWorker();

  const failure = { what: `The workflow task of ${run.id}`, message: expect.stringMatching(/Nondeterminism/i) };
  expect(await retrying(p, run.id, 2)).toMatchObject(failure);
  const { stdout } = await p.cli(['status', run.id]);
  expect(stdout).toMatch(/has failed \d+ times.*Nondeterminism/i);
  expect(stdout).not.toContain('No worker answers');
  expect(logged(p, 'Nondeterminism')).toHaveLength(1);
});
