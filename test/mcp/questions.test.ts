import { beforeAll, describe, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';
import { ok, refused, session } from './session.ts';

let p: TestProject;
beforeAll(async () => {
  p = await project();
});

/** A client whose person fills in each form with the next of `answers`. */
async function withPerson(isModern: boolean, args: string[] = []) {
  const options = {
    capabilities: { elicitation: {} },
    versionNegotiation: isModern ? { mode: 'auto' as const } : undefined,
  };
  const s = await session(p, undefined, options, ['--allow-writes', ...args]);
  const [forms, answers]: any[][] = [[], []];
  s.client.setRequestHandler('elicitation/create', async ({ params }, { mcpReq }) => {
    forms.push({ ...params, signal: mcpReq.signal });
    return answers.shift();
  });
  return { ...s, forms, answers };
}

const accept = (content: object) => ({ action: 'accept', content });

describe.each([
  ['an initialize handshake', false],
  ['the newest revision', true],
])('with %s', (_, isModern) => {
  test.concurrent('the person answers each question in the one call, and can correct a wrong answer', async () => {
    const s = await withPerson(isModern);
    const definition = `${pipeline(`- shell: {command: echo once >> ${isModern}.log}
- ask: {prompt: Ship it?}
- ask: {prompt: Details?, schema: Details}`)}---
schema: Details
fields: {count: {type: number, description: How many}, tags: {type: list, of: {type: string}}}`;
    s.answers.push(accept({ answer: 'yes' }), accept({ count: 2, tags: '[a' }), accept({ count: 2, tags: '["a"]' }));
    expect(await s.call('run_pipeline_inline', { definition })).toMatchObject(ok({ count: 2, tags: ['a'] }));
    expect(s.forms).toMatchObject([
      { message: 'Ship it?', requestedSchema: { properties: { answer: { enum: ['yes', 'no'] } } } },
      { message: 'Details?', requestedSchema: { properties: { count: { type: 'number' }, tags: { type: 'string' } } } },
      { message: expect.stringContaining('tags is not JSON') },
    ]);
    expect(p.lines(`${isModern}.log`)).toEqual(['once']);

    s.answers.push({ action: 'decline' });
    const { status, data } = await s.call('run_pipeline_inline', { definition: pipeline('- ask: {prompt: Sure?}') });
    expect([status, s.forms.length]).toEqual(['waiting', 4]);
    s.answers.push(accept({ answer: 'no' }));
    expect(await s.call('pipeline_status', { run_id: data.run_id, wait: true })).toMatchObject(
      refused('rejected', /./),
    );
  });
});

test.concurrent('a form stays open after its call, is shown once, and is taken back if a terminal answers', async () => {
  const s = await withPerson(false, ['--max-wait', '2s']);
  let fillIn = (_answer: object) => {};
  s.answers.push(new Promise((resolve) => (fillIn = resolve)), new Promise(() => {}));
  const definition = pipeline('- ask: {prompt: First?}\n- ask: {prompt: Second?, choices: [a, b]}');
  const { run_id } = (await s.call('run_pipeline_inline', { definition })).data;
  const wait = () => s.call('pipeline_status', { run_id, wait: true });
  await until(async () => (await wait()).status === 'waiting');
  await until(() => s.forms.length === 1);
  fillIn(accept({ answer: 'yes' }));
  await until(async () => (await wait()).data.questions?.[0]?.prompt === 'Second?');
  await until(() => s.forms.length > 1);
  expect(s.forms.map(({ message }) => message)).toEqual(['First?', 'Second?']);
  await (await p.qanat.handle(run_id)).answer('b');
  await until(() => s.forms[1].signal.aborted);
  expect(await until(async () => (await wait()).data.output)).toBe('b');
});
