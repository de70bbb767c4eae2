import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../../system/files.ts';
import { type Bounds, hiddenFromUntrusted, stateFolder } from './bounds.ts';

interface Survey {
  hidden: { path: string; folder: boolean }[];
  /** The `.git` of each repository but the project's own, such as a clone in `run.dir`. */
  repositories: string[];
}

/** Looks through the project, `run.dir` and the worktrees for what untrusted code must be kept from. Trusted commands skip this. */
export async function survey(bounds: Bounds): Promise<Survey> {
  const isHidden = hiddenFromUntrusted(bounds);
  const found: Survey = { hidden: [], repositories: [] };
  const visit = async (folder: string): Promise<void> => {
    const entries = await readdir(folder, { withFileTypes: true }).catch((error: unknown) => {
      // One command could close a folder to this search, and the next one open it again.
      if (codeOf(error) === 'EACCES') found.hidden.push({ path: folder, folder: true });
      else if (codeOf(error) !== 'ENOENT') throw error;
      return [];
    });
    const below: string[] = [];
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (!(entry.isFile() || entry.isDirectory()) || path === stateFolder(bounds.root)) continue;
      if (isHidden(path)) found.hidden.push({ path, folder: entry.isDirectory() });
      else if (entry.name === '.git') {
        if (folder !== bounds.root) found.repositories.push(path);
      } else if (entry.isDirectory() && entry.name !== 'node_modules') below.push(path);
    }
    await Promise.all(below.map(visit));
  };
  await Promise.all([bounds.root, bounds.runDir, ...(bounds.worktrees ?? [])].map(visit));
  return found;
}
