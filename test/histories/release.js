// What the scripts that record a release's stored data have in common.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { here } from '../../bench/lab.js';

/** The CLI and the library of the built release in this folder. */
export async function openRelease(given) {
  const folder = resolve(given);
  const { connect } = await import(pathToFileURL(join(folder, 'dist/index.js')));
  const revealing = [folder, here('..'), `${homedir()}/`, `@${hostname()}`].filter((each) => each !== '@localhost');
  const checkAnonymous = (text, name = 'The recording') => {
    const found = revealing.find((each) => text.includes(each));
    if (found) throw new Error(`${name} holds "${found}": ${text.substr(text.indexOf(found) - 100, 200)}`);
  };
  return { cli: join(folder, 'dist/cli/main.js'), connect, checkAnonymous };
}

/** A project in a folder with a fixed name, since stored data holds its path. */
export function fixedProject(lab, root, files) {
  if (existsSync(root)) throw new Error(`${root} is in use. Remove it if no recording is going on.`);
  lab.defer(() => rmSync(root, { recursive: true, force: true, maxRetries: 10 }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
}

export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => join(entry.parentPath ?? entry.path, entry.name));

/** The tests' fake model, for scripts: Node 20 does not run TypeScript. */
export async function startFakeModel(options) {
  const entryPoints = [here('../test/support/fake-model.ts')];
  const { outputFiles } = await build({ entryPoints, bundle: true, platform: 'node', format: 'esm', write: false });
  return (await import(`data:text/javascript,${encodeURIComponent(outputFiles[0].text)}`)).startFakeModel(options);
}
