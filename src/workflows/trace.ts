/** What this workflow can tell of its progress. It lives in memory, so it adds no event to the history. */
import { setCurrentDetails, workflowInfo } from '@temporalio/workflow';
import type { Json } from '../common/json.ts';
import { clip, preview } from '../common/text.ts';
import { labelOf } from '../dsl/analysis/label.ts';
import type { Step } from '../dsl/plan.ts';
import type { Progress, ProgressRequest } from '../protocol/messages.ts';
import type { StepRecord } from '../protocol/records.ts';
import { addSpend, NO_SPEND, type StepUsage } from '../protocol/result.ts';
import type { Scope } from './scope.ts';

const MAX_KEPT = 10_000;
const DETAIL_LINES = 10;
const OUTPUT_CHARS = 2000;

/** Steps outside loops, by path, each with the `version` at which it last changed. */
const kept = new Map<string, { trace: StepRecord; version: number }>();
const running = new Map<string, StepRecord>();
let version = 0;

export const openChildren = new Set<string>();
/** What agent steps have spent, here and in children that have closed. */
export const usage: StepUsage[] = [];
export const share: { current?: Progress['share'] } = {};

export function beginTrace(step: Step, { path, file, looped }: Scope): StepRecord {
  const trace: StepRecord = {
    step: path,
    kind: step.kind,
    label: labelOf(step),
    file,
    line: step.at.line,
    state: 'running',
    attempts: 1,
    started: Date.now(),
  };
  running.set(path, trace);
  if (!looped) keep(trace);
  return trace;
}

export function endTrace(trace: StepRecord, state: StepRecord['state'], output?: Json): void {
  running.delete(trace.step);
  if (!kept.has(trace.step)) return;
  Object.assign(trace, { state, ended: Date.now() });
  if (output !== undefined) trace.output = preview(output, OUTPUT_CHARS);
  keep(trace);
}

/** Counts the items of the loop that `scope` runs. In a child, they are its share of the parent's loop. */
export function countItems({ path }: Scope, more: number, total?: number): void {
  const trace = running.get(path);
  if (trace === undefined) {
    share.current = { step: path, done: (share.current?.done ?? 0) + more };
    setCurrentDetails(`${asCode(path)}: ${share.current.done} done here`);
    return;
  }
  trace.items = { done: (trace.items?.done ?? 0) + more, total: total ?? trace.items?.total ?? 0 };
  if (kept.has(path)) keep(trace);
}

export function keep(trace: StepRecord): void {
  if (kept.size < MAX_KEPT || kept.has(trace.step)) kept.set(trace.step, { trace, version: ++version });
  const lines: string[] = [];
  for (const { step, kind, items } of running.values()) {
    if (lines.length >= DETAIL_LINES) break;
    lines.push(
      `- ${asCode(step)} ${kind}${items ? `: ${items.done} of ${items.total}, not counting open children` : ''}`,
    );
  }
  // A run that another client started has no summary, so its pipeline is named here.
  const title = `Running ${asCode(String(workflowInfo().memo?.pipeline ?? workflowInfo().workflowType))}:`;
  setCurrentDetails(lines.length > 0 ? `${title}\n${lines.join('\n')}` : '');
}

/** The Web UI reads details as Markdown. */
function asCode(name: string): string {
  return `\`${clip(name, 200).replace(/[`\r\n]/g, ' ')}\``;
}

export function keptTraces(): StepRecord[] {
  return [...kept.values()].map(({ trace }) => trace);
}

export function progress({ since = 0 }: ProgressRequest = {}): Omit<Progress, 'questions'> {
  const changed = [...kept.values()].filter((entry) => entry.version > since);
  return {
    cursor: version,
    steps: changed.map(({ trace }) => trace),
    active: [...running.values()].filter((trace) => !kept.has(trace.step)),
    children: [...openChildren],
    share: share.current,
    spend: usage.reduce(addSpend, NO_SPEND),
  };
}
