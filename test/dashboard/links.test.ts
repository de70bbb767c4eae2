import { beforeAll, expect, test } from '@jest/globals';
import type { Run } from '../../src/client/run.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const PUBLIC = 'https://qanat.example.com/approve';
let p: TestProject;
let origin: string;

beforeAll(async () => {
  p = await project({ 'qanat.yaml': `ui: {public_url: "${PUBLIC}/"}` });
  const ui = p.spawnCli(['ui', '--listen', '127.0.0.1:0', '--json']);
  origin = new URL(JSON.parse(await until(() => ui.output.stdout)).data.url).origin;
});

/** It appends the link to a file, and prints it. */
const notify = (file: string) =>
  `notify: {shell: {command: 'echo "$URL" >> ${file}; echo "$PROMPT $URL"', env: {URL: !expr question.url, PROMPT: !expr question.prompt}}}`;

async function links(file: string, count = 1): Promise<string[]> {
  await until(() => p.lines(file).length >= count);
  return p.lines(file).map((link) => link.replace(PUBLIC, origin));
}

const send = (link: string, body: object) => fetch(`${link}/question`, { method: 'POST', body: JSON.stringify(body) });
const recordOf = async (run: Run, step: string) => (await run.steps({ step }))[0]!;

test.concurrent('a link answers its question once, and is in no history, log or record', async () => {
  const run = await p.start(
    pipeline(`  - ask: {prompt: Ship?, choices: [now, later], ${notify('once')}}\n  - ask: {prompt: Sure?}`),
  );
  const [link] = await links('once');
  expect((await fetch(link)).status).toBe(200);
  expect(await (await fetch(`${link}/question`)).json()).toEqual({ prompt: 'Ship?', choices: ['now', 'later'] });
  expect((await send(link, { answer: 'never' })).status).toBe(400);
  expect((await send(link.slice(0, -1), { answer: 'now' })).status).toBe(410);
  const secret = link.split('/').at(-1)!;
  expect((await fetch(`${origin}/api/runs`, { headers: { authorization: `Bearer ${secret}` } })).status).toBe(401);

  const before = Date.now();
  expect((await send(link, { answer: 'now', by: 'Ana', comment: 'Tested' })).status).toBe(200);
  await until(async () => (await run.questions())[0]?.prompt === 'Sure?');
  expect((await send(link, { answer: 'yes' })).status).toBe(410);
  expect(await p.cli(['answer', run.id, 'yes', '--comment', 'Quite'])).toMatchObject({ code: 0 });
  expect(await run.result()).toMatchObject({ status: 'ok', data: { output: 'now' } });
  expect((await fetch(link)).status).toBe(410);

  const { answered } = await recordOf(run, 'steps[0]');
  expect(answered).toMatchObject({ by: 'Ana', via: 'link', comment: 'Tested' });
  expect(Date.parse(answered!.at)).toBeGreaterThanOrEqual(before);
  expect((await recordOf(run, 'steps[1]')).answered).toMatchObject({
    by: expect.any(String),
    via: 'cli',
    comment: 'Quite',
  });
  const lines = [];
  for await (const { text } of run.logs()) lines.push(text);
  expect(lines).toEqual([`Ship? ${p.lines('once')[0].replace(secret, '***')}`]);
  const history = await (await p.temporal()).workflow.getHandle(run.id).fetchHistory();
  const payloads = JSON.stringify(history, (_, value) =>
    value?.data && value.metadata ? Buffer.from(value.data, 'base64').toString() : value,
  );
  expect(payloads).toContain('Ship?');
  expect(payloads + JSON.stringify(await run.steps())).not.toContain(secret);
});

test.concurrent('each item of a fan-out has a link of its own, and a form is read by its schema', async () => {
  const each = `  - for_each: {items: [a, b], on_error: abort, collect: {transform: {value: pipe}}, do: {ask: {prompt: "{item}", schema: Count, ${notify('each')}}}}`;
  const run = await p.start(`schema: Count\nfields: {n: {type: integer}}\n---\n${pipeline(each)}`);
  for (const link of await links('each', 2)) {
    const { prompt } = (await (await fetch(`${link}/question`)).json()) as any;
    expect((await send(link, { answer: { n: 'many' } })).status).toBe(400);
    expect((await send(link, { answer: { n: prompt === 'a' ? '1' : '2' } })).status).toBe(200);
  }
  expect(await run.result()).toMatchObject({ data: { output: [{ n: 1 }, { n: 2 }] } });
});

test.concurrent('a retry sends a new link if it asks again, and none if it reuses the answer', async () => {
  const first = await p.start(
    pipeline(
      `  - ask: {prompt: Go?, ${notify('again')}}\n  - shell: {command: echo ran >> ran}\n  - shell: {command: test -e fixed}`,
    ),
  );
  const [old] = await links('again');
  await send(old, { answer: 'no', comment: 'Not yet' });
  expect(await first.result()).toMatchObject({ data: { error: { kind: 'rejected' } } });
  expect((await recordOf(first, 'steps[0]')).answered).toMatchObject({ comment: 'Not yet' });

  const second = await p.qanat.retry(first.id);
  const [, fresh] = await links('again', 2);
  expect((await send(old, { answer: 'yes' })).status).toBe(410);
  await send(fresh, { answer: 'yes', by: 'Bo' });
  expect(await second.result()).toMatchObject({ data: { error: { step: 'steps[2]' } } });

  p.write({ fixed: '' });
  const third = await p.qanat.retry(first.id);
  expect((await third.result()).status).toBe('ok');
  expect([p.lines('again').length, p.lines('ran').length]).toEqual([2, 1]);
  expect(await recordOf(third, 'steps[0]')).toMatchObject({ reused: true, answered: { by: 'Bo' } });
});

test.concurrent('a link ends with its question', async () => {
  const run = await p.start(
    pipeline(`  - ask: {prompt: Go?, timeout: 1s, ${notify('late')}}`, 'finally: [{ask: {prompt: Over?}}]'),
  );
  const [link] = await links('late');
  await until(async () => (await run.questions())[0]?.prompt === 'Over?');
  expect((await send(link, { answer: 'yes' })).status).toBe(410);
  await run.answer('yes');
  expect(await run.result()).toMatchObject({ data: { error: { kind: 'timeout' } } });
});

test.concurrent('a notify that fails, fails its question', async () => {
  const { data } = await p.run(pipeline('  - ask: {prompt: Go?, notify: {shell: {command: exit 3}}}'));
  expect(data.error).toMatchObject({ kind: 'shell', step: 'steps[0].notify', code: 3 });
});

test.concurrent('a launch is refused if its notify came over MCP, or would not get the link', async () => {
  const ask = `  - ask: {prompt: Go?, ${notify('never')}}`;
  const overMcp = await p.run({ definition: pipeline(ask), origin: 'mcp' });
  expect(overMcp.data.error.message).toContain("may not use 'notify'");
  const afterWrite = await p.run(pipeline(`  - shell: {command: 'true', untrusted: true}\n${ask}`));
  expect(afterWrite.data.error.message).toContain('It would lose question.url');
});

test.concurrent('the items of a loop come in pages, and those that failed by their labels', async () => {
  const item = `{shell: {label: "row {item}", command: 'test $N != 2', env: {N: !expr "str(mod(item, 5))"}}}`;
  const run = await p.start(
    pipeline(`  - for_each: {over: range(12), on_error: continue, collect: {transform: {value: pipe}}, do: ${item}}`),
  );
  expect((await run.result()).status).toBe('ok');
  const brief = async (options: object) => {
    const { total, items } = await run.items('steps[0]', options);
    return [total, ...items.map(({ index, label, state }) => `${index} ${label} ${state}`)];
  };
  expect(await brief({ from: 6, limit: 2 })).toEqual([12, '6 row 6 ok', '7 row 7 failed']);
  expect(await brief({ failed: true })).toEqual([2, '2 row 2 failed', '7 row 7 failed']);

  const { events } = await (await p.temporal()).workflow.getHandle(`${run.id}/1`).fetchHistory();
  const summaries = events!.map(({ userMetadata }) => Buffer.from(userMetadata?.summary?.data ?? []).toString());
  expect(summaries.join('\n')).toContain('main: 8 steps: steps[0].do[0-7]');
});
