import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

/** A file of the installed package. This module is two folders below its root in src/, in dist/ and in the bundle. */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
}

export const VERSION: string = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')).version;
