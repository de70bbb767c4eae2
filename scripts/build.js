// Compiles src/ into dist/ and bundles the workflow code, so that no worker runs webpack at start-up.

import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { bundleCli, bundleWorkers } from './bundle-cli.js';
import { bundleDashboard } from './bundle-dashboard.js';
import { bundleLibraries } from './bundle-libraries.js';

rmSync('dist', { recursive: true, force: true });
// Not by its bin, which has no extension: early releases of Node 20 refuse that.
execFileSync(process.execPath, ['node_modules/typescript/lib/tsc.js', '--noCheck'], { stdio: 'inherit' });

const converter = resolve('dist/protocol/payload-converter.cjs');
await build({ entryPoints: ['src/protocol/payload-converter.ts'], outfile: converter, format: 'cjs' });

await build({
  entryPoints: ['src/client/payloads/failure-converter.ts'],
  outfile: 'dist/client/payloads/failure-converter.cjs',
  bundle: true,
  format: 'cjs',
  packages: 'external',
});

// The interpreter is made into one module, which a worker evaluates once for all its workflows.
const interpreter = resolve('dist/workflows/all.js');
await build({
  entryPoints: ['src/workflows/index.ts'],
  outfile: interpreter,
  bundle: true,
  format: 'esm',
  external: ['@temporalio/*'],
  // So that the stack of a bug names a file of src/ and a line.
  sourcemap: 'inline',
  sourcesContent: false,
});
const { code } = await bundleWorkflowCode({
  workflowsPath: interpreter,
  payloadConverterPath: converter,
  preloadModules: ['@temporalio/workflow', interpreter],
  // Each worker parses the source map when it starts, and a stack needs only its lines.
  webpackConfigHook: (config) => ({ ...config, devtool: 'inline-nosources-source-map' }),
  logger: new DefaultLogger('ERROR'),
});
writeFileSync('dist/worker/workflow-bundle.js', code);
rmSync(interpreter);
await Promise.all([bundleCli(), bundleWorkers(), bundleDashboard()]);
await bundleLibraries();
chmodSync('dist/cli/main.js', 0o755);
