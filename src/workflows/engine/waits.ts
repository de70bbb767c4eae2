import { upsertMemo } from '@temporalio/workflow';
import type { RunMemo, Wait, WaitingFor } from '../../protocol/messages.ts';
import type { Scope } from './engine.ts';
import type { HistoryUsage } from './history.ts';

const WAITS_IN_MEMO = 3;

/** What the steps of one workflow wait for. The first few are in its memo, so a list of runs needs no worker to show them. */
export class Waits {
  private readonly open: Wait[] = [];

  constructor(private readonly history: HistoryUsage) {}

  list(): Wait[] | undefined {
    return this.open.length > 0 ? [...this.open] : undefined;
  }

  /** Gives the function to call when the wait is over. */
  show(what: WaitingFor, { path }: Scope): () => void {
    const wait = { step: path, ...what };
    this.changed(this.open.push(wait) - 1);
    return () => {
      const index = this.open.indexOf(wait);
      this.open.splice(index, 1);
      this.changed(index);
    };
  }

  private changed(index: number): void {
    if (index >= WAITS_IN_MEMO) return;
    this.history.add(1);
    upsertMemo({ waits: this.open.slice(0, WAITS_IN_MEMO) } satisfies RunMemo);
  }
}
