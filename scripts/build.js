// Compiles src/ into dist/ and bundles the workflow code, so that no worker runs webpack at start-up.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

rmSync('dist', { recursive: true, force: true });
execFileSync('tsc', ['--noCheck'], { stdio: 'inherit' });

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/workflows/index.js'),
  logger: new DefaultLogger('ERROR'),
});
writeFileSync('dist/worker/workflow-bundle.js', code);
chmodSync('dist/cli/main.js', 0o755);
