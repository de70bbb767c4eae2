import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from '@jest/globals';
import { project, REPO, type TestProject } from '../support/project.ts';

const EXAMPLES = join(REPO, 'examples/library');
const run = promisify(execFile);

let p: TestProject;
beforeAll(async () => {
  p = await project();
  // It fails on a type error, and sees Qanat only through the package's exports.
  await run(process.execPath, [join(REPO, 'node_modules/typescript/lib/tsc.js'), '-p', EXAMPLES]);
});

const printedBy = async (name: string, env = {}) =>
  (await run(process.execPath, [join(EXAMPLES, 'dist', name)], { cwd: p.root, env: { ...p.env, ...env } })).stdout;

test('the client example answers a question, prints the result and exits by itself', async () => {
  expect(await printedBy('client.js')).toBe('Ship 1.2.0?\nbuilt 1.2.0\n');
});

test('the worker example runs a tool of its own beside another worker', async () => {
  expect(await printedBy('worker.js', { QANAT_TASK_QUEUE: `${p.taskQueue}-own` })).toBe('A-17: 12.5\n');
});

test("a plain Temporal client gets the result, or the error's kind as the failure's type", async () => {
  expect(await printedBy('temporal-client.js')).toBe('25\nfailed: expression\n');
});
