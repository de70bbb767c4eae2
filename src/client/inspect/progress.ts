import type { Client } from '@temporalio/client';
import { PROGRESS_QUERY, type Progress, type ProgressRequest, type Question } from '../../protocol/messages.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { addSpend, type Spend } from '../../protocol/result.ts';

const QUERY_TIMEOUT_MS = 3_000;
/** Watching must not slow the run: in a wider fan-out, the children beyond these are counted as they close. */
const MAX_CHILDREN_ASKED = 48;

/** A run and its children at one moment. */
export interface RunProgress {
  /** Steps outside loops, in the order they began. */
  steps: StepRecord[];
  /** Steps inside loops that are running now. */
  active: StepRecord[];
  spend: Spend;
  questions: Question[];
}

/** Puts the whole picture together from one query to each workflow, and asks only for what has changed since. */
export class ProgressReader {
  private readonly steps = new Map<string, StepRecord>();
  private readonly cursors = new Map<string, number>();
  private readonly counts = new Map<string, number>();

  constructor(private readonly id: string) {}

  /** Undefined when no worker answers in time. */
  async read(client: Client): Promise<RunProgress | undefined> {
    const root = await this.query(client, this.id);
    if (!root) return undefined;

    const open = new Map([[this.id, root]]);
    for (let ids = root.children; ids.length > 0 && open.size <= MAX_CHILDREN_ASKED; ) {
      const asked = ids.slice(0, MAX_CHILDREN_ASKED + 1 - open.size);
      const answers = await Promise.all(asked.map(async (id) => [id, await this.query(client, id)] as const));
      for (const [id, answer] of answers) if (answer) open.set(id, answer);
      ids = answers.flatMap(([, answer]) => answer?.children ?? []);
    }

    const all = [...open.values()];
    const counted = (trace: StepRecord) => this.count(trace, all);
    return {
      steps: [...this.steps.values()].sort((a, b) => a.started - b.started).map(counted),
      active: all.flatMap(({ active }) => active).map(counted),
      spend: all.map(({ spend }) => spend).reduce(addSpend),
      questions: root.questions,
    };
  }

  private async query(client: Client, id: string): Promise<Progress | undefined> {
    const request: ProgressRequest = { since: this.cursors.get(id) };
    const answer = await client
      .withDeadline(Date.now() + QUERY_TIMEOUT_MS, () =>
        client.workflow.getHandle(id).query<Progress, [ProgressRequest]>(PROGRESS_QUERY, request),
      )
      .catch(() => undefined);
    if (!answer) return undefined;
    this.cursors.set(id, answer.cursor);
    for (const trace of answer.steps) this.steps.set(trace.step, trace);
    return answer;
  }

  /** The queries are not one instant: a child that closes between two of them must not make a count fall. */
  private count(trace: StepRecord, all: Progress[]): StepRecord {
    if (!trace.items || trace.state !== 'running') return trace;
    const shares = all.reduce((sum, { share }) => sum + (share?.step === trace.step ? share.done : 0), 0);
    const done = Math.min(trace.items.total, Math.max(trace.items.done + shares, this.counts.get(trace.step) ?? 0));
    if (this.steps.has(trace.step)) this.counts.set(trace.step, done);
    return { ...trace, items: { ...trace.items, done } };
  }
}
