/** What a client may ask of, and say to, a run. */
import { type Json, own } from '../common/json.ts';
import type { Schema } from '../dsl/plan.ts';
import type { EventName } from './coordination.ts';
import type { Answered, StepRecord } from './records.ts';
import type { Accounts, Spend } from './result.ts';

/** Query of a run or of any of its children. It takes a `ProgressRequest` and gives a `Progress`. */
export const PROGRESS_QUERY = 'progress';
/** Update that takes an `Answer`. It is refused, with the reason, when the answer is wrong or comes second. */
export const ANSWER_UPDATE = 'answer';
/** Query that takes the digest of an answer link, and gives its `Question`, or null if that is not open. */
export const QUESTION_QUERY = 'question';
/** Signal that takes a `StopRequest`. Without `now` it does what Temporal's own cancellation does. */
export const STOP_SIGNAL = 'stop';

/** A delivered result is an open workflow of this type. Its one argument is the `ClosedRun` run. */
export const INBOX_WORKFLOW_TYPE = 'inboxItem';
/** Signal that closes an inbox item. It takes `{}`. */
export const ACKNOWLEDGE_SIGNAL = 'acknowledge';
export const inboxId = (runId: string): string => `inbox/${runId}`;

/** A workflow that does nothing. Its memo names the one retry of the run whose journal is in its id. */
export const RETRIED_WORKFLOW_TYPE = 'retried';
export const retriedId = (journal: string): string => `retried/${journal}`;
export type RetriedMemo = { id: string; journal: string; workspace: string };

/** The types of the child workflows that run some of a run's steps. */
export const CHILD_TYPES = [
  'sequence',
  'fold',
  'repeat',
  'fanOut',
  'forEach',
  'parallel',
  'graph',
  'node',
  'undo',
] as const;
/** The id of a child workflow that runs some of its parent's steps. The ledger and a follow-on run have other ids. */
export const childId = (parentId: string, number: number): string => `${parentId}/${number}`;
export const isChildOf = (parentId: string, id: string): boolean =>
  id === childId(parentId, Number(id.split('/').at(-1)));

export interface StopRequest {
  /** Also end the process trees and calls in flight. */
  now: boolean;
  /** No `undo` is to run. */
  keepsWork?: true;
}

export interface Answer {
  /** May be left out while one question is open. */
  step?: string;
  answer: Json;
  /** In place of `step`: the digest of the link with which the question was sent. */
  link?: string;
  by?: string;
  /** `api` unless given. */
  via?: Answered['via'];
  comment?: string;
}

/** The names of the secrets in answer links begin with this. The worker makes their values. */
export const LINK_SECRET_PREFIX = 'answer_link.';

export interface Question {
  step: string;
  prompt: string;
  /** `yes` and `no` for an approval. */
  choices?: string[];
  /** Other ways to type a choice, in lower case. */
  aliases?: Record<string, string>;
  schema?: Schema;
  /** `no` fails the step. */
  approval?: true;
}

/** The choice that an answer stands for, or else the answer as it is. */
export function choiceFor({ aliases = {} }: Pick<Question, 'aliases'>, answer: Json): Json {
  return (typeof answer === 'string' && own(aliases, answer.trim().toLowerCase())) || answer;
}

/** What a step waits for, other than an answer. `lock` is the key for people, and a client adds the `holders`' run ids. */
export type WaitingFor = { lock: string; name: string; holders?: string[] } | EventName | { until: string };
/** `step` is empty if the whole run waits. */
export type Wait = WaitingFor & { step: string };

/** The memo of a run, which lists of runs show without asking a worker. */
export interface RunMemo {
  pipeline?: string;
  /** The `id` of the terminal that launched it. The embedded worker holds those variables while the run is open. */
  terminal?: string;
  /** The first few open questions, clipped. */
  questions?: Question[];
  /** The first few waits of this workflow. A child workflow has its own. */
  waits?: Wait[];
  /** What a cancelled run had spent and dropped. */
  accounts?: Accounts;
  /** How many items a closed run dropped. Absent if none, and in format 1. */
  dropped?: number;
  /** It ended after a sample, so most of its work is not done. */
  sampled?: true;
}

export interface ProgressRequest {
  /** The `cursor` of an earlier answer: leave out steps that have not changed since. */
  since?: number;
  /** Also give `unsaved`. */
  unsaved?: true;
}

/** What one workflow knows. The whole picture is this, merged with that of each open child. */
export interface Progress {
  cursor: number;
  /** Steps outside loops, in the order they began, without their `input` and `output`. */
  steps: StepRecord[];
  /** Steps inside loops that are running now. Finished ones are in the history. */
  active: StepRecord[];
  /** On request: the whole records that are not in this workflow's history yet, the running ones included. */
  unsaved?: StepRecord[];
  /** The ids of open child workflows. */
  children: string[];
  /** In a child that works on a loop: the step, and how many items this child has finished. */
  share?: { step: string; done: number };
  /** Spent here and in children that have closed. */
  spend: Spend;
  /** Only in the run itself, which holds the questions of all its children. */
  questions: Question[];
  waits?: Wait[];
}
