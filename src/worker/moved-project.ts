/** A worker knows its project by a path. Once the project has moved, that worker sees no journal, and is not to be believed. */
import { ApplicationFailure } from '@temporalio/common';
import { QanatError } from '../common/errors.ts';
import { folderIdentity } from '../project/location.ts';
import type { Project } from '../project/project.ts';

type Activity = (...args: never[]) => Promise<unknown>;

export class MoveGuard {
  /** Set once the project is no longer where it was. */
  failure?: QanatError;
  readonly #identity?: string;

  constructor(
    private readonly project: Project,
    private readonly onMove: () => void,
  ) {
    this.#identity = folderIdentity(project.root);
  }

  /** After a move, these fail in a way that Temporal tries again, so a worker in the new place takes them over. */
  guard<T extends object>(activities: T): T {
    const guarded = Object.entries(activities as Record<string, Activity>).map(([name, activity]) => [
      name,
      async (...args: never[]) => {
        this.#check();
        return activity(...args).finally(() => this.#check());
      },
    ]);
    return Object.fromEntries(guarded);
  }

  #check(): void {
    const { root } = this.project;
    if (!this.failure && folderIdentity(root) === this.#identity) return;
    this.failure ??= new QanatError(
      'setup',
      `${root} was moved or deleted. Start the worker in the project's new folder.`,
    );
    this.onMove();
    throw ApplicationFailure.create({ message: "This worker's project has moved.", category: 'BENIGN' });
  }
}
