// Puts the libraries whose packages are far larger than their code into dist/libraries/, so that users do not install them.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { bundle, IN_DIST_LIBRARIES } from './bundle-cli.js';

const FOLDER = 'dist/libraries';
const IMPORT = /\b(from ?|import\()["']([@\w][\w./-]*)["']/g;

const isBundled = (name) => IN_DIST_LIBRARIES.some((each) => name === each || name.startsWith(each.replace('*', '')));

/** It comes last, since it points every import of these in dist/ at its bundle. */
export async function bundleLibraries() {
  const entryPoints = {};
  for (const name of readdirSync('dist', { recursive: true }).filter((each) => each.endsWith('.js'))) {
    const file = `dist/${name}`;
    const source = readFileSync(file, 'utf8');
    const rewritten = source.replace(IMPORT, (whole, start, library) => {
      if (!isBundled(library)) return whole;
      const entry = library.replace(/\W+/g, '-').replace(/^-/, '');
      entryPoints[entry] = library;
      return `${start}'./${relative(dirname(file), `${FOLDER}/${entry}.js`)}'`;
    });
    if (rewritten !== source) writeFileSync(file, rewritten);
  }
  await bundle(FOLDER, IN_DIST_LIBRARIES, { entryPoints, mainFields: ['module', 'main'], minifyWhitespace: true });
}
