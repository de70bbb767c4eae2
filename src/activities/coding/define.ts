/** What Qanat needs to know of one coding agent: how to start it, and how to read the JSON lines that it prints. */
import type { CodingEntry } from '../../project/config/schema.ts';
import type { ModelEffect } from '../../protocol/effects.ts';
import type { Activity } from '../../protocol/model.ts';

/** `input` includes the tokens that were read from the provider's cache, and those that were written to it. */
export type AgentUsage = { input: number; cached: number; written: number; output: number; usd?: number };

export const NO_USAGE: AgentUsage = { input: 0, cached: 0, written: 0, output: 0 };

/** What the events of one run of an agent have said so far. */
export interface Report {
  session?: string;
  /** Its latest text. */
  answer: string;
  usage: AgentUsage;
  /** Set by the closing event. An exit code of 0 says nothing of whether the work was done. */
  end?: { error?: string };
  /** Paths, as the agent gave them. */
  files: string[];
  show(entry: Activity): void;
}

export interface Start extends Pick<ModelEffect, 'reasoning' | 'maxTurns'> {
  entry: CodingEntry;
  /** The session to go on with. */
  session?: string;
  /** The cap of the whole run. */
  maxUsd?: number;
}

export interface StateFolders {
  folders: string[];
  /** They lead the agent to those folders, since its home folder is the sandbox's. */
  variables: Record<string, string>;
  /** What in them decides which programs the agent starts, also when its user runs it without a sandbox. */
  settings: string[];
}

export interface CodingAgent<Event = never> {
  /** Its usual program, and the npm package that has it. */
  program: string;
  package: string;
  /** How to give it a login or a key. */
  login: string;
  /** Whose list of prices has its models. Absent if it reports only its own cost. */
  vendor?: 'openai' | 'anthropic' | 'google';
  reportsCost?: true;
  /** The settings of a step that it takes. */
  takes?: (keyof ModelEffect)[];
  /** It can go on with a session in another folder than the one in which it began. */
  resumesAnywhere?: true;
  /** @param env the variables that its entry names. */
  state(home: string, env: Record<string, string>): StateFolders;
  /** It reads the prompt on stdin and asks for no permission: its bounds are those of Qanat's sandbox. */
  args(start: Start): string[];
  /** Gives the function that adds each event to the report. `before` is the usage of the session so far. */
  reader(report: Report, before: AgentUsage): (event: Event) => void;
}

export const option = (name: string, value: string | number | undefined): string[] =>
  value === undefined ? [] : [name, String(value)];

export function addUsage(a: AgentUsage, b: AgentUsage, sign = 1): AgentUsage {
  const sum = (x = 0, y = 0) => Math.max(0, x + sign * y);
  return {
    ...{ input: sum(a.input, b.input), cached: sum(a.cached, b.cached) },
    ...{ written: sum(a.written, b.written), output: sum(a.output, b.output) },
    usd: a.usd === undefined && b.usd === undefined ? undefined : sum(a.usd, b.usd),
  };
}
