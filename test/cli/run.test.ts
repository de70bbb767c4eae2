import { once } from 'node:events';
import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project({
    'pipelines/echo.yaml': 'pipeline: echo\nsteps:\n  - transform: {value: "ctx.x"}\n',
    'typed.yaml': pipeline('  - transform: {value: "ctx"}', 'inputs: {n: {type: number}}'),
    'all.yaml': pipeline('  - transform: {value: "ctx"}'),
    'count.yaml': pipeline('  - shell: {command: "echo once >> log; wc -l < log"}'),
    'fails.yaml': pipeline(`  - shell: {command: "echo ran >> first"}
  - shell:
      command: "printf 'no \\\\033[2Jluck' >&2; test -e mended"`),
  });
});

const json = async (...args: string[]) => {
  const { code, stdout } = await p.cli([...args, '--json']);
  return { code, ...JSON.parse(stdout) };
};

test('a string is printed byte for byte and gets a newline only if it lacks one; anything else is JSON', async () => {
  const outputs = await Promise.all(
    ['a\u001b[31m\r\nb', 'line\n', { k: [1] }].map((x) =>
      p.cli(['run', 'echo', '--input-json', JSON.stringify({ x })]),
    ),
  );
  expect(outputs.map(({ stdout }) => stdout)).toEqual(['a\u001b[31m\r\nb\n', 'line\n', '{"k":[1]}\n']);
});

test('inputs come from a file, JSON and pairs, and each wins over the one before', async () => {
  p.write({ 'note.txt': '日本語\n' });
  const pairs = ['c=x=y', 'note=@note.txt', 'handle=@@me', '__proto__=p'].flatMap((pair) => ['-i', pair]);
  const { stdout } = await p.cli(['run', 'all.yaml', '--input-file', '-', '--input-json', '{"b":2,"c":2}', ...pairs], {
    stdin: '\uFEFFa: 1\r\nb: 1\r\nid: 12345678901234567890\r\n',
  });
  expect(Object.fromEntries(Object.entries(JSON.parse(stdout)))).toEqual({
    ...{ a: 1, b: 2, c: 'x=y', id: '12345678901234567890', note: '日本語\n', handle: '@me' },
    ['__proto__']: 'p',
  });
});

test('a pair takes the type that the pipeline declares', async () => {
  expect((await p.cli(['run', 'typed.yaml', '-i', 'n=3'])).stdout).toBe('{"n":3}\n');
});

test('a large result is complete when piped', async () => {
  p.write({ 'big.yaml': pipeline(`  - shell: {command: "head -c 3000000 /dev/zero | tr '\\\\0' a"}`) });
  expect((await p.cli(['run', 'big.yaml'])).stdout).toHaveLength(3_000_001);
});

test('the same id twice is the same run, also after it has ended', async () => {
  const id = `it's 日本語 \\ "x"`;
  const both = await Promise.all([json('run', 'count.yaml', '--id', id), json('run', 'count.yaml', '--id', id)]);
  const later = await json('run', 'count.yaml', '--id', id);
  for (const each of [...both, later]) expect(each).toMatchObject({ code: 0, data: { run_id: id, output: 1 } });
  expect(p.lines('log')).toEqual(['once']);
});

test('a detached launch that is refused exits 2, and leaves its id and its place in the inbox free', async () => {
  const refused = await json('run', 'ecoh', '--detach', '--id', 'reused-id');
  expect(refused).toMatchObject({ code: 2, status: 'error', data: { error: { kind: 'invalid' } } });
  expect(refused.data.error.message).toContain("'echo'");

  expect(await p.cli(['run', 'echo', '-i', 'x=now', '--detach', '--id', 'reused-id'])).toMatchObject({
    code: 0,
    stdout: 'reused-id\n',
  });
  expect((await p.cli(['attach', 'reused-id'])).stdout).toBe('now\n');
  const delivered = (await p.qanat.inbox()).filter(({ data }) => data.run_id === 'reused-id');
  expect(delivered.map(({ status }) => status)).not.toContain('error');
});

test('a launch that is refused starts no follow-on pipeline', async () => {
  const refused = await p.cli(['run', 'ecoh', '--detach', '--on-settle', 'echo', '--id', 'no-follower']);
  expect(refused).toMatchObject({ code: 2, stderr: expect.not.stringContaining('warning') });
  await expect((await p.qanat.handle('no-follower-then')).summary()).rejects.toMatchObject({ kind: 'invalid' });
});

test('a failure shows the step, its source, its stderr made harmless, and a retry that goes on from there', async () => {
  const { code, stdout, stderr } = await p.cli(['run', 'fails.yaml', '--id', 'fails-1']);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toContain('steps[1] failed (shell) at fails.yaml:5');
  expect(stderr).toContain('   5 |   - shell:');
  expect(stderr).toContain('no \\u001b[2Jluck');
  expect(stderr).not.toContain('\u001b');
  expect(stderr).toContain('qanat retry fails-1');

  expect(await json('retry', 'fails-1', '--set', 'steps[1]={"by": "hand"}')).toMatchObject({
    data: { output: { by: 'hand' } },
  });
  p.write({ 'fails.yaml': p.read('fails.yaml').replace('test -e mended', 'echo mended') });
  expect(await p.cli(['retry', 'fails-1', '--from', 'steps[1]'])).toMatchObject({ code: 0, stdout: 'mended\n' });
  expect(p.lines('first')).toEqual(['ran']);
});

test('--events gives each step, in loops too, one start and then one end', async () => {
  p.write({
    'loop.yaml': pipeline(`  - for_each:
      items: [a, b]
      on_error: abort
      do: {shell: {command: "true"}}
      collect: {transform: {value: "count(pipe)"}}
  - transform: {value: "pipe + 1"}`),
  });
  const { stdout, stderr } = await p.cli(['run', 'loop.yaml', '--events']);
  expect(stdout).toBe('3\n');
  const events = stderr
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const steps = ['steps[0].do[0]', 'steps[0].do[1]', 'steps[0].collect', 'steps[0]', 'steps[1]'];
  for (const step of steps)
    expect(events.filter((each) => each.step === step).map(({ event }) => event)).toEqual([
      'pipeline_step_started',
      'pipeline_step_completed',
    ]);
  const completed = events.filter(({ event }) => event === 'pipeline_step_completed').map(({ step }) => step);
  expect(completed.slice(2)).toEqual(steps.slice(2));
});

test('--events has every top-level step of a run that is over before it can be watched', async () => {
  p.write({
    'brief.yaml': pipeline(`  - transform: {value: "[1, 2]"}
  - fold: {over: pipe, init: "0", do: {transform: {value: "acc + item"}}, output: sum}
  - call: {pipeline: echo, pass: {x: sum}}
  - steps: [{transform: {value: "1"}}]
  - fail: {message: enough}`),
  });
  const { stderr } = await p.cli(['run', 'brief.yaml', '--events', '--json']);
  const events = stderr.match(/^\{.*"step":"steps\[\d\]".*/gm)!.map((line) => JSON.parse(line));
  expect(events.map(({ event, kind }) => `${event} ${kind}`)).toEqual(
    ['transform', 'fold', 'call', 'steps', 'fail'].flatMap((kind) => [
      `pipeline_step_started ${kind}`,
      `pipeline_step_completed ${kind}`,
    ]),
  );
});

test('piped progress does not stop at a step that was last seen running', async () => {
  p.write({
    'held.yaml': pipeline(`  - shell: {command: "until test -e released; do sleep 0.05; done"}
  - transform: {value: "'done'"}`),
  });
  const { output, finished } = p.spawnCli(['run', 'held.yaml']);
  await until(() => output.stderr.includes('▸ steps[0]'));
  p.write({ released: '' });
  expect((await finished).stderr).toMatch(/✓ steps\[0\] shell.*\n✓ steps\[1\] transform|To see its last steps/);
});

test('a closed stdout is no error, and the result goes to the inbox', async () => {
  const child = p.spawnCli(['run', 'echo', '-i', 'x=unread', '--id', 'unread']);
  child.stdout!.destroy();
  const [code] = await once(child, 'close');
  expect(code).toBe(0);
  expect(child.output.stderr).not.toMatch(/EPIPE|error/);
  expect(await p.qanat.inbox()).toContainEqual({ status: 'ok', data: expect.objectContaining({ output: 'unread' }) });
});
