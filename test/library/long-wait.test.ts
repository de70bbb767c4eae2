import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { project, REPO } from '../support/project.ts';

test('a wait that takes many polls prints no warning', async () => {
  const script = `import { connect } from '${pathToFileURL(join(REPO, 'dist/index.js'))}';
const qanat = await connect();
await qanat.link.wait(async ({ client }) => {
  for (let poll = 0; poll < 20; poll++) await client.workflowService.getSystemInfo({});
});
await qanat.close();`;
  const p = await project({ 'wait.mjs': script }, { worker: false });
  const { stderr } = await promisify(execFile)(process.execPath, ['wait.mjs'], { cwd: p.root, env: p.env });
  expect(stderr).toBe('');
});
