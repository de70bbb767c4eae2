import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../system/files.ts';
import type { Project } from './project.ts';

/** A process, told by its start from a later one with the same pid. */
export interface ProcessMark {
  pid: number;
  started: string;
}

/** What was last known of the embedded pair. It outlives crashes and reboots, so it proves nothing about today. */
export interface ServerRecord {
  /** 0 before the first start. */
  port: number;
  uiPort: number;
  /** The id of its namespace, by which a connection is known to lead to it. */
  namespaceId?: string;
  /** Both are absent after an orderly stop. */
  server?: ProcessMark;
  daemon?: ProcessMark;
}

type State = Pick<Project, 'stateDir'>;

const fileOf = ({ stateDir }: State) => join(stateDir, 'server.json');

/** Undefined if there is none, if it is damaged, or if it came along with a copy of another project's folder. */
export function readServerRecord(project: State): ServerRecord | undefined {
  try {
    const { folder, ...record } = JSON.parse(readFileSync(fileOf(project), 'utf8'));
    return folder === statSync(project.stateDir).ino ? record : undefined;
  } catch {
    return undefined;
  }
}

export function writeServerRecord(project: State, record: ServerRecord): void {
  const text = JSON.stringify({ ...record, folder: statSync(project.stateDir).ino });
  replaceFile(fileOf(project), text);
}
