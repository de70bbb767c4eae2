/**
 * `watch`: one run for each new or changed file. The folder is polled, because network and container file systems send
 * no events. A note in `.qanat/` says which version of each file has had its run, for longer than Temporal keeps that run.
 */
import { mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { isAbsolute, join, resolve } from 'node:path';
import type { Workspace } from '../activities/workspace.ts';
import { digest } from '../client/start.ts';
import type { TriggerEntry } from '../project/config/triggers.ts';
import { ignoreErrno, replaceFile } from '../system/files.ts';
import { deliverFailures, fire, type TriggerClient } from './fire.ts';

/** A large folder is scanned less often, so that scanning takes at most this share of the time. */
const MAX_BUSY_SHARE = 0.02;
const CALL_TIMEOUT_MS = 30_000;
const NOTE_NAME = /^[\da-f]+$/;

interface Found {
  path: string;
  /** Its size and the time of its last change. */
  version: string;
  mtimeMs: number;
  /** Also changes when the file is moved, so a file that is put back is new. */
  ctimeMs: number;
}

/** It is written before the run starts, so that whoever comes after a crash uses the same id. */
interface Note {
  version: string;
  id: string;
  isStarted?: true;
}

interface Seen {
  version: string;
  since: number;
  isStarted?: true;
}

export class Watcher {
  /** By the key of a trigger and then by path. */
  private seen = new Map<string, Map<string, Seen>>();
  private nextScan = 0;

  constructor(
    private readonly workspace: Pick<Workspace, 'id' | 'project'>,
    private readonly temporal: TriggerClient,
  ) {}

  /** Any number of workers may do this at once. */
  async scan(triggers: TriggerEntry[], until: AbortSignal): Promise<void> {
    if (performance.now() < this.nextScan) return;
    let busyMs = 0;
    for (const trigger of triggers) {
      if (!trigger.enabled || trigger.watch === undefined) continue;
      const began = performance.now();
      const files = await this.find(trigger.watch);
      busyMs += performance.now() - began;
      await this.startRuns(trigger, files, until);
    }
    this.nextScan = performance.now() + busyMs / MAX_BUSY_SHARE;
  }

  /** The oldest first. */
  private async find(pattern: string): Promise<Found[]> {
    const { glob } = await import('tinyglobby');
    const cwd = this.workspace.project.root;
    const options = { cwd, absolute: isAbsolute(pattern), expandDirectories: false };
    const paths = await glob(pattern.replace(/[()|]/g, '\\$&'), options);
    const files = await Promise.all(
      paths.sort().map(async (path) => {
        const stats = await stat(resolve(cwd, path)).catch(() => undefined);
        if (!stats?.isFile()) return [];
        return { path, version: `${stats.size} ${stats.mtimeMs}`, mtimeMs: stats.mtimeMs, ctimeMs: stats.ctimeMs };
      }),
    );
    return files.flat().sort((a, b) => a.mtimeMs - b.mtimeMs);
  }

  private async startRuns(trigger: TriggerEntry, files: Found[], until: AbortSignal): Promise<void> {
    const folder = join(this.workspace.project.stateDir, 'watched', digest(trigger.key));
    const now = performance.now();
    const before = this.seen.get(trigger.key);
    const seen = new Map<string, Seen>();
    for (const { path, version } of files) {
      const known = before?.get(path);
      seen.set(path, known?.version === version ? known : { version, since: now });
    }
    if (!before || [...before.keys()].some((path) => !seen.has(path))) forgetOthers(folder, files);
    this.seen.set(trigger.key, seen);

    for (const file of files) {
      const state = seen.get(file.path) as Seen;
      if (state.isStarted || now - state.since < trigger.stableForMs || until.aborted) continue;
      await this.start(trigger, file, join(folder, digest(file.path)));
      state.isStarted = true;
    }
  }

  private async start(trigger: TriggerEntry, { path, version, ctimeMs }: Found, noteFile: string): Promise<void> {
    let note: Note | null = JSON.parse(ignoreErrno(['ENOENT'], () => readFileSync(noteFile, 'utf8')) ?? 'null');
    if (note?.version !== version) {
      note = { version, id: digest(path, version, ctimeMs) };
      replaceFile(noteFile, JSON.stringify(note));
    }
    if (note.isStarted) return;
    const { temporal, workspace } = this;
    const occurrence = {
      id: note.id,
      at: Date.now(),
      facts: {},
      workspace: workspace.id,
      payloadFor: () => ({ path }),
    };
    await temporal.client.withDeadline(Date.now() + CALL_TIMEOUT_MS, async () =>
      deliverFailures(temporal, await fire(temporal, [trigger], occurrence)),
    );
    replaceFile(noteFile, JSON.stringify({ ...note, isStarted: true } satisfies Note));
  }
}

/** Removes the notes of the files that are gone. */
function forgetOthers(folder: string, files: Found[]): void {
  mkdirSync(folder, { recursive: true });
  const kept = new Set(files.map(({ path }) => digest(path)));
  for (const name of readdirSync(folder))
    if (NOTE_NAME.test(name) && !kept.has(name)) rmSync(join(folder, name), { force: true });
}
