// Bundles the CLI and the workers with the libraries that they always load, which shortens their start-up.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { writeLicences } from './licences.js';

const LIBRARIES = ['commander', 'yaml', 'zod'];
/** A worker needs Temporal's native part, and with it the SDK as it is installed. */
const CLIENT_SDK = ['@temporalio/client', '@temporalio/common', '@temporalio/proto'];
/** Development dependencies that the product uses. See bundle-libraries.js. */
export const IN_DIST_LIBRARIES = [
  '@ai-sdk/*',
  '@modelcontextprotocol/*',
  '@opentelemetry/*',
  '@hono/*',
  'hono',
  '@viz-js/*',
  '@pydantic/*',
  'html-to-text',
];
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

export async function bundle(outdir, bundled, options) {
  const { metafile } = await build({
    outdir,
    platform: 'node',
    format: 'esm',
    bundle: true,
    splitting: true,
    metafile: true,
    external: [...Object.keys(dependencies), ...IN_DIST_LIBRARIES].filter((name) => !bundled.includes(name)),
    banner: {
      js: "import{createRequire as __require_from}from'node:module';const require=__require_from(import.meta.url);",
    },
    ...options,
  });
  writeLicences(metafile, `${outdir}/LICENSES.txt`);
}

export function bundleCli() {
  return bundle('dist/bundle', [...LIBRARIES, ...CLIENT_SDK], {
    entryPoints: ['src/cli/program.ts'],
    // Names stay, because the SDK reads those of its error classes.
    minifyWhitespace: true,
    minifySyntax: true,
    plugins: [followSdk],
  });
}

export function bundleWorkers() {
  return bundle('dist/worker-bundle', LIBRARIES, {
    entryPoints: { program: 'src/cli/program.ts', daemon: 'src/embedded/main.ts' },
  });
}
