import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, linkSync, mkdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, QanatError } from '../common/errors.ts';
import { writeDraft } from '../system/files.ts';
import type { Project } from './project.ts';

/** The layout of `.qanat/`. Raise it with any change that an older Qanat would misread. */
const STATE_FORMAT = 1;

/** Makes `.qanat/` if need be. Any number of processes may do so at once, and all get the same workspace id. */
export function openState({ stateDir }: Pick<Project, 'stateDir'>): { workspace: string } {
  try {
    mkdirSync(stateDir, { recursive: true, mode: 0o700 });
    if (statSync(stateDir).mode & 0o077) chmodSync(stateDir, 0o700);
    readOrCreate(join(stateDir, '.gitignore'), () => '*');
    const format = readOrCreate(join(stateDir, 'format'), () => String(STATE_FORMAT));
    if (format !== String(STATE_FORMAT))
      throw new QanatError(
        'setup',
        `${stateDir} has format ${JSON.stringify(format)}, and this Qanat reads format ${STATE_FORMAT}. ` +
          'A newer Qanat wrote it: upgrade this one.',
      );
    return { workspace: readOrCreate(join(stateDir, 'workspace'), () => randomBytes(8).toString('hex')) };
  } catch (error) {
    if (error instanceof QanatError) throw error;
    const message = `Cannot keep state in ${stateDir}: ${messageOf(error)}. The project's folder must be writable.`;
    throw new QanatError('setup', message, {}, { cause: error });
  }
}

/** The key with which the project's owner signs what they send to the embedded server. */
export function ownerKey({ stateDir }: Pick<Project, 'stateDir'>): string {
  return readOrCreate(join(stateDir, 'key'), () => randomBytes(32).toString('hex'));
}

/** The line in a file that is written once. A link fails if the name is taken, so the first writer wins, whole. */
function readOrCreate(file: string, line: () => string): string {
  if (!existsSync(file)) {
    const draft = writeDraft(file, `${line()}\n`);
    try {
      linkSync(draft, file);
    } catch (error) {
      if (!existsSync(file)) throw error;
    } finally {
      rmSync(draft);
    }
  }
  return readFileSync(file, 'utf8').trim();
}
