import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { pipeline, project } from '../support/project.ts';
import { CREDENTIALS, startS3 } from './seaweed.ts';

const LARGE = pipeline(`
  - shell: {command: "seq 400000", parse: text}
  - shell: {command: "cat", stdin: !expr pipe, parse: text}`);

let s3: Awaited<ReturnType<typeof startS3>>;
beforeAll(async () => {
  s3 = await startS3();
}, 300_000);
afterAll(() => s3?.stop());

test('a client in another folder reads a large result through S3, and is told what to set without it', async () => {
  const config = JSON.stringify({ storage: { s3: { bucket: 'values', endpoint: s3.endpoint } } });
  const workers = await project({ 'qanat.yaml': config }, { env: CREDENTIALS });
  const files = { 'large.yaml': LARGE, 'input.json': JSON.stringify({ text: 'x'.repeat(3_000_000) }) };
  const client = await project(files, { worker: false, taskQueue: workers.taskQueue, env: CREDENTIALS });

  const unread = await client.cli(['run', 'large.yaml', '--id', workers.taskQueue]);
  expect([unread.code, unread.stderr]).toEqual([3, expect.stringContaining('need the same `storage`')]);
  const unsent = await client.cli(['run', 'large.yaml', '--input-file', 'input.json', '--json']);
  expect(JSON.parse(unsent.stdout).data.error).toMatchObject({
    kind: 'limit',
    message: expect.stringContaining('Set `storage`'),
  });

  client.write({ 'qanat.yaml': config });
  const { code, stdout } = await client.cli(['attach', workers.taskQueue]);
  expect([code, stdout.trim().split('\n').length]).toEqual([0, 400_000]);
});
