// Serves the tests' fake model and prints its base_url: node scripts/fake-model.js [--port N] [--delay MS]
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { build } from 'esbuild';

const { values } = parseArgs({ options: { port: { type: 'string' }, delay: { type: 'string' } } });
const entry = fileURLToPath(new URL('../test/support/fake-model.ts', import.meta.url));
// Node 20 does not run TypeScript.
const { outputFiles } = await build({
  entryPoints: [entry],
  bundle: true,
  platform: 'node',
  format: 'esm',
  write: false,
});
const { startFakeModel } = await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`);
const model = await startFakeModel({ port: Number(values.port ?? 0), delayMs: Number(values.delay ?? 0) });
console.log(model.url);
