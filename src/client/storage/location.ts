/**
 * A value's key is `area/day/sha256`. The day on which it was stored is part of it so that collecting, which removes
 * whole days that are long over, can never race with a run that stores the same content again.
 */
import { createHash } from 'node:crypto';
import { join, resolve } from 'node:path';
import type { Project } from '../../project/project.ts';
import type { Endpoint } from '../connection/endpoint.ts';
import { folderStore, type Store } from './store.ts';

export const DAY_PATTERN = /^\d{4}-\d\d-\d\d$/;

export function today(): string {
  return new Date().toISOString().slice(0, 10);
}

/** One for each namespace and each embedded server, since only that one knows which of its values are still needed. */
export function areaOf({ signingKey, namespace }: Endpoint): string {
  const digest = createHash('sha256').update(signingKey ?? namespace);
  return `${signingKey ? 'embedded' : namespace.replace(/[^\w-]/g, '_').slice(0, 60)}-${digest.digest('hex').slice(0, 8)}`;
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
