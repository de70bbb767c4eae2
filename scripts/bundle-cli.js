// Bundles the CLI with the libraries that its everyday commands load, which halves their start-up time.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { writeLicences } from './licences.js';

const BUNDLED = ['@temporalio/client', '@temporalio/common', '@temporalio/proto', 'commander', 'yaml', 'zod'];
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** esbuild follows only the global `require`, so this removes the one that these two files create for themselves. */
const followSdk = {
  name: 'follow-sdk',
  setup: ({ onLoad }) =>
    onLoad({ filter: /src\/client\/(sdk|temporal-internals)\.ts$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const line = 'const require = createRequire(import.meta.url);';
      if (!source.includes(line)) throw new Error(`${path} no longer has the line "${line}".`);
      return { contents: source.replace(line, ''), loader: 'ts' };
    }),
};

export async function bundleCli() {
  const { metafile } = await build({
    entryPoints: ['src/cli/program.ts'],
    outdir: 'dist/bundle',
    platform: 'node',
    format: 'esm',
    bundle: true,
    splitting: true,
    // Names stay, because the SDK reads those of its error classes.
    minifyWhitespace: true,
    minifySyntax: true,
    metafile: true,
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
    banner: {
      js: "import{createRequire as __require_from}from'node:module';const require=__require_from(import.meta.url);",
    },
    plugins: [followSdk],
  });
  writeLicences(metafile, 'dist/bundle/LICENSES.txt');
}
