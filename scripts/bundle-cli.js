// Bundles the CLI with the libraries that its everyday commands load, which halves their start-up time.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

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

  const folders = new Set(
    Object.keys(metafile.inputs).flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []),
  );
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map((file) => readFileSync(`${folder}/${file}`, 'utf8'))].join(
      '\n\n',
    );
  });
  writeFileSync('dist/bundle/LICENSES.txt', notices.join('\n\n----\n\n'));
}
