import type { Client } from '@temporalio/client';
import {
  PROGRESS_QUERY,
  type Progress,
  type ProgressRequest,
  type Question,
  type Wait,
} from '../../protocol/messages.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { addSpend, type Spend } from '../../protocol/result.ts';
import type { RunStep } from './step-reducer.ts';

const QUERY_TIMEOUT_MS = 3_000;
/** Only a query shows whether a worker is still there. */
const ASK_AGAIN_MS = 60_000;
/** Watching must not slow the run: in a wider fan-out, the children beyond these are counted as they close. */
const MAX_CHILDREN_ASKED = 48;

/** A run and its children at one moment. */
export interface RunProgress<T = RunStep> {
  /** Steps outside loops, in the order they began. */
  steps: T[];
  /** Steps inside loops that are running now. */
  active: T[];
  spend: Spend;
  questions: Question[];
  /** The locks, events and times that it waits for, if there are any. */
  waits?: Wait[];
}

interface QueryOptions {
  timeoutMs?: number;
  /** Ask every open child, and for the records that it has not saved yet. */
  unsaved?: true;
}

/** All the records that workers hold of a run, or undefined if none answers. */
export async function queryRecords(
  client: Client,
  id: string,
  options: QueryOptions,
): Promise<StepRecord[] | undefined> {
  const reader = new ProgressReader(id, options);
  const progress = await reader.read(client);
  return progress && [...reader.unsaved, ...progress.steps, ...progress.active];
}

/** Reads a run's progress with one query to each open workflow, and asks only for what has changed since the last. */
export class ProgressReader {
  private readonly steps = new Map<string, StepRecord>();
  private readonly cursors = new Map<string, number>();
  private readonly counts = new Map<string, number>();
  private readonly answers = new Map<string, { answer: Progress; events: number; at: number }>();

  /** What the last reading gave, if it asked for them. */
  unsaved: StepRecord[] = [];
  /** The workflows that answered in the last reading. */
  openWorkflows: string[] = [];

  constructor(
    private readonly id: string,
    private readonly options: QueryOptions = {},
  ) {}

  /** Undefined when no worker answers in time. With `sparingly`, only the workflows that have changed are asked. */
  async read(client: Client, sparingly = false): Promise<RunProgress<StepRecord> | undefined> {
    const ask = (id: string) => (sparingly ? this.queryIfChanged(client, id) : this.query(client, id));
    const root = await ask(this.id);
    if (!root) return undefined;

    const open = new Map([[this.id, root]]);
    const most = this.options.unsaved ? Infinity : MAX_CHILDREN_ASKED;
    for (let ids = root.children; ids.length > 0 && open.size <= most; ) {
      const asked = ids.slice(0, most + 1 - open.size);
      const answers = await Promise.all(asked.map(async (id) => [id, await ask(id)] as const));
      for (const [id, answer] of answers) if (answer) open.set(id, answer);
      ids = answers.flatMap(([, answer]) => answer?.children ?? []);
    }

    const all = [...open.values()];
    this.openWorkflows = [...open.keys()];
    for (const id of this.answers.keys()) if (!open.has(id)) this.answers.delete(id);
    this.unsaved = all.flatMap(({ unsaved = [] }) => unsaved);
    const waits = all.flatMap((each) => each.waits ?? []);
    const counted = (record: StepRecord) => this.count(record, all);
    return {
      steps: [...this.steps.values()].sort((a, b) => a.started - b.started).map(counted),
      active: all.flatMap(({ active }) => active).map(counted),
      spend: all.map(({ spend }) => spend).reduce(addSpend),
      questions: root.questions,
      ...(waits.length > 0 && { waits }),
    };
  }

  /** Temporal Cloud bills a query, and not a description. A workflow changes only in a task, and each adds events. */
  private async queryIfChanged(client: Client, id: string): Promise<Progress | undefined> {
    const request = { namespace: client.options.namespace, execution: { workflowId: id } };
    const described = await client
      .withDeadline(Date.now() + QUERY_TIMEOUT_MS, () => client.workflowService.describeWorkflowExecution(request))
      .catch(() => undefined);
    const events = described?.pendingWorkflowTask
      ? Number.NaN
      : Number(described?.workflowExecutionInfo?.historyLength);
    const last = this.answers.get(id);
    if (last?.events === events && Date.now() - last.at < ASK_AGAIN_MS) return last.answer;
    const answer = await this.query(client, id);
    if (answer) this.answers.set(id, { answer, events, at: Date.now() });
    return answer;
  }

  private async query(client: Client, id: string): Promise<Progress | undefined> {
    const { unsaved, timeoutMs = QUERY_TIMEOUT_MS } = this.options;
    const request: ProgressRequest = { since: this.cursors.get(id), unsaved };
    const answer = await client
      .withDeadline(Date.now() + timeoutMs, () =>
        client.workflow.getHandle(id).query<Progress, [ProgressRequest]>(PROGRESS_QUERY, request),
      )
      .catch(() => undefined);
    if (!answer) return undefined;
    this.cursors.set(id, answer.cursor);
    for (const record of answer.steps) this.steps.set(record.step, record);
    return answer;
  }

  /** The queries are not one instant: a child that closes between two of them must not make a count fall. */
  private count(record: StepRecord, all: Progress[]): StepRecord {
    if (!record.items || record.state !== 'running') return record;
    const shares = all.reduce((sum, { share }) => sum + (share?.step === record.step ? share.done : 0), 0);
    const done = Math.min(
      record.items.total ?? Infinity,
      Math.max(record.items.done + shares, this.counts.get(record.step) ?? 0),
    );
    if (this.steps.has(record.step)) this.counts.set(record.step, done);
    return { ...record, items: { ...record.items, done } };
  }
}
