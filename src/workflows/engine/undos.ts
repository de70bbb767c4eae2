import type { Fault } from '../../common/errors.ts';
import type { Step } from '../../dsl/plan.ts';

/** The `undo` of a step that has finished. */
export interface Undo<S> {
  step: Step;
  /** When its step finished. */
  at: number;
  /** What its step saw, with that step's result as `pipe`. */
  scope: S;
  lineage: string;
}

/** What a child workflow hands to its parent. Histories hold it. */
export interface UndoReport<S> {
  /** In the order in which their steps finished. */
  pending: Undo<S>[];
  /** The paths of the steps that were undone and may be tried again, once for each time. */
  undone: string[];
  failures: Fault[];
}

const MAX_FAILURES = 100;

/** The undos of the steps that have finished in this workflow, and in its children that have closed. */
export class Undos<S extends { path: string }> implements UndoReport<S> {
  pending: Undo<S>[] = [];
  readonly undone: string[] = [];
  readonly failures: Fault[] = [];
  /** The `at` of the latest. The clocks of workers differ, and none may put a step before one that it followed. */
  latest = 0;

  add(undo: Undo<S>, notBefore = this.latest): void {
    const at = Math.max(undo.at, notBefore);
    this.latest = Math.max(this.latest, at);
    this.pending.push({ ...undo, at });
  }

  addFailure(fault: Fault): void {
    if (this.failures.length < MAX_FAILURES) this.failures.push(fault);
  }

  /** Takes out those of the steps at or inside `path`, the latest first. */
  take(path: string): Undo<S>[] {
    const isInside = ({ scope }: Undo<S>) => path === '' || `${scope.path}.`.startsWith(`${path}.`);
    const taken = this.pending.filter(isInside);
    this.pending = this.pending.filter((undo) => !isInside(undo));
    return taken.sort((a, b) => a.at - b.at).reverse();
  }

  /** Undefined if there is nothing to say, as in every plan without an `undo`. */
  report(): UndoReport<S> | undefined {
    const { pending, undone, failures } = this;
    return pending.length + undone.length + failures.length > 0 ? { pending, undone, failures } : undefined;
  }

  /** @param startedAfter `latest` as it was when the child started. */
  addChild({ pending, undone, failures }: UndoReport<S>, startedAfter: number): void {
    for (const undo of pending) this.add(undo, startedAfter);
    for (const path of undone) this.undone.push(path);
    for (const fault of failures) this.addFailure(fault);
  }
}
