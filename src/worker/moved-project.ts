/** A worker knows its project by a path. Once the project has moved, that worker sees no journal, and is not to be believed. */
import { ApplicationFailure } from '@temporalio/common';
import { QanatError } from '../common/errors.ts';
import { folderIdentity } from '../project/location.ts';
import type { Project } from '../project/project.ts';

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

  /** After a move, an activity fails in a way that Temporal tries again, so a worker in the new place takes it over. */
  async guard<T>(activity: () => Promise<T>): Promise<T> {
    this.#check();
    return activity().finally(() => this.#check());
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
