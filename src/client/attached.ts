/**
 * A client that waits for a result keeps a note in the state folder until it has handed the result over. A note that
 * is left behind is how the inbox learns of a lost terminal, and the usual case costs Temporal nothing.
 */
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Project } from '../project/project.ts';
import { openState } from '../project/state.ts';
import { replaceFile } from '../system/files.ts';
import { sha256 } from '../system/hash.ts';
import type { Endpoint } from './connection/endpoint.ts';

export interface Note {
  run: string;
  /** Absent once the client has stopped waiting. */
  pid?: number;
}

/** The notes of one project about the runs of one task queue. */
export class AttachedNotes {
  private readonly folder: string;
  private readonly prefix: string;

  constructor(
    private readonly project: Project,
    { signingKey, address, namespace, taskQueue }: Endpoint,
  ) {
    this.folder = join(project.stateDir, 'attached');
    // The embedded server's port may change at any start.
    this.prefix = digest(JSON.stringify([signingKey ? 'embedded' : address, namespace, taskQueue]));
  }

  write(note: Note): void {
    openState(this.project);
    mkdirSync(this.folder, { recursive: true });
    replaceFile(this.path(note.run), JSON.stringify(note));
  }

  remove(run: string): void {
    rmSync(this.path(run), { force: true });
  }

  list(): Note[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return names
      .filter((name) => name.startsWith(this.prefix) && name.endsWith('.json'))
      .flatMap((name) => {
        try {
          return [JSON.parse(readFileSync(join(this.folder, name), 'utf8')) as Note];
        } catch {
          return []; // Its client has just removed it.
        }
      });
  }

  private path(run: string): string {
    return join(this.folder, `${this.prefix}-${digest(run)}.json`);
  }
}

const digest = (text: string) => sha256(text).slice(0, 24);
