/**
 * A value's key is `area/day/sha256`. Garbage collection removes whole days that are long over. With the day in the
 * key, it can never remove a value just as a run stores the same content again.
 */
import { join, resolve } from 'node:path';
import type { Project } from '../../project/project.ts';
import { sha256 } from '../../system/hash.ts';
import type { Endpoint } from '../connection/endpoint.ts';
import { folderStore, type Store } from './store.ts';

export const DAY_PATTERN = /^\d{4}-\d\d-\d\d$/;

export function today(): string {
  return new Date().toISOString().slice(0, 10);
}

/** Each namespace and each embedded server has its own area, since only it knows which values it still needs. */
export function areaOf({ signingKey, namespace }: Endpoint): string {
  const digest = sha256(signingKey ?? namespace);
  return `${signingKey ? 'embedded' : namespace.replace(/[^\w-]/g, '_').slice(0, 60)}-${digest.slice(0, 8)}`;
}

export function defaultFolder(project: Project): string {
  return join(project.stateDir, 'values');
}

/** The store that qanat.yaml names, if it names one. */
export async function configuredStore(project: Project): Promise<Store | undefined> {
  const { config, env } = await project.settings();
  const { folder, s3 } = config.storage;
  if (s3) return (await import('./s3.ts')).s3Store(s3, env);
  return folder ? folderStore(resolve(project.root, folder)) : undefined;
}
