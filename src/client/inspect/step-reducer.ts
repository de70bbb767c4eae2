/** Makes one record of each step from all that a run has stored. Every view of a run shows these records. */
import type { Json } from '../../common/json.ts';
import { shown } from '../../common/masks.ts';
import { inRunOrder } from '../../common/step-paths.ts';
import { withRows } from '../../common/table.ts';
import { labelOf } from '../../dsl/analysis/label.ts';
import { decodeOutput } from '../../dsl/command/output.ts';
import type { Step } from '../../dsl/plan.ts';
import { type CommandResult, isBookkeeping, keyParts, type Outcome } from '../../protocol/effects.ts';
import { type Reply, textOf, toolCallsOf } from '../../protocol/model.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { addSpend } from '../../protocol/result.ts';
import { type ConversationEntry, conversationOf } from './conversation.ts';
import { type Definition, definitionAt, type FindDefinitions } from './definitions.ts';

/** A step's record, with what its commands and model calls add to it. */
export interface RunStep extends Omit<StepRecord, 'file' | 'line' | 'started'>, Partial<CommandResult> {
  file?: string;
  line?: number;
  /** Unix milliseconds. Format 1 has no times for the steps in loops. */
  started?: number;
  /** How long it took, or has taken so far. */
  duration_ms: number;
  /** What an agent was told, and what it said and did. */
  conversation?: ConversationEntry[];
}

type Draft = Omit<RunStep, 'duration_ms'>;

interface Entry {
  record?: StepRecord;
  outcomes: Outcome[];
}

export class StepReducer {
  private readonly steps = new Map<string, Entry>();

  constructor(private readonly isOpen: boolean) {}

  /** Records come from several histories and queries, in any order. The newest one stands. */
  addRecord(record: StepRecord): void {
    const entry = this.entryOf(record.step);
    const age = entry.record ? compareAge(record, entry.record) : 1;
    // A query leaves out the input and the output, so it must not replace a saved record of the same moment.
    if (age >= 0) entry.record = age > 0 ? record : { ...entry.record, ...record };
  }

  addOutcome({ log: _, ...outcome }: Outcome): void {
    if (!isBookkeeping(outcome)) this.entryOf(outcome.step).outcomes.push(outcome);
  }

  /** Whether `result` has a use for the run's plan. */
  get needsPlan(): boolean {
    return [...this.steps.values()].some(needsDefinition);
  }

  /** @param now the time at which the run closed, or else the present. */
  result(now: number, find: FindDefinitions = () => []): RunStep[] {
    const steps = [...this.steps].map(([path, entry]): RunStep => {
      const { record, outcomes } = entry;
      const definition = needsDefinition(entry) ? definitionAt(find, path, record?.file) : undefined;
      const step = withOutcomes(record ?? fromOutcomes(outcomes, definition), outcomes, definition?.step);
      // A run that was terminated had no chance to end its steps.
      const state = step.state === 'running' && !this.isOpen ? 'cancelled' : step.state;
      return { ...step, state, duration_ms: durationOf(record, outcomes, now) };
    });
    return shown(inRunOrder(steps));
  }

  private entryOf(path: string) {
    const entry = this.steps.get(path) ?? { outcomes: [] };
    this.steps.set(path, entry);
    return entry;
  }
}

/** Above 0 if `a` is the newer record of a step. A step that runs again in another workflow counts its attempts from 1. */
function compareAge(a: StepRecord, b: StepRecord): number {
  const follows = (later: StepRecord, { started, ended = Infinity }: StepRecord) =>
    Number(later.started > started && later.started >= ended);
  return (
    follows(a, b) - follows(b, a) ||
    a.attempts - b.attempts ||
    Number(b.state === 'running') - Number(a.state === 'running')
  );
}

function needsDefinition({ record, outcomes }: Entry): boolean {
  if (outcomes.length === 0) return false;
  return record === undefined || record.clipped === true || (record.state === 'ok' && record.output === undefined);
}

/** For a record that is shown as a worker has just given it. */
export const withDuration = (record: StepRecord): RunStep => ({
  ...record,
  duration_ms: durationOf(record, [], Date.now()),
});

function durationOf(record: StepRecord | undefined, outcomes: Outcome[], now: number): number {
  const times = outcomes.map(({ ms, reused }) => (reused === undefined ? ms : 0));
  if (record === undefined) return times.reduce((sum, ms) => sum + ms, 0);
  // A workflow's clock stands still during a quick effect, so the effect's own time may be the longer one.
  return Math.max((record.ended ?? now) - record.started, times.at(-1) ?? 0);
}

const KINDS: Partial<Record<Outcome['type'], Step['kind']>> = { shell: 'shell', model: 'agent', answer: 'ask' };

/** For a step whose record was not saved. Its last effect says how it ended. */
function fromOutcomes(outcomes: Outcome[], definition: Definition | undefined): Draft {
  const [first, last] = [outcomes[0] as Outcome, outcomes.at(-1) as Outcome];
  const isAgent = outcomes.some(({ type }) => type === 'model');
  const reply = last.type === 'model' ? (last.result as Reply | undefined) : undefined;
  const hasMoreTurns = isAgent && (reply ? toolCallsOf(reply.message).length > 0 : last.type !== 'model');
  const ending = last.fault === undefined ? 'ok' : last.fault.kind === 'cancelled' ? 'cancelled' : 'failed';
  const state = hasMoreTurns ? 'running' : ending;
  const { step, file } = definition ?? {};
  return {
    step: last.step,
    kind: step?.kind ?? (isAgent ? 'agent' : (KINDS[last.type] ?? 'tool')),
    ...(last.label === undefined ? { label: step ? labelOf(step) : '' } : { label: last.label, named: true }),
    ...(step && { file, line: step.at.line, store: step.output }),
    state,
    ...(first.at !== undefined && { started: first.at - first.ms }),
    ...(last.at !== undefined && state !== 'running' && { ended: last.at }),
    attempts: 1,
  };
}

/** Fills in what the record lacks. One that a query gave, or that format 1 left, lacks nearly all. */
function withOutcomes(record: Draft, outcomes: Outcome[], definition?: Step): Draft {
  const last = outcomes.at(-1);
  if (last === undefined || record.state === 'skipped') return record;
  const step = { ...record };
  const conversation = conversationOf(outcomes);
  if (conversation.length > 0) step.conversation = conversation;
  step.input ??= conversation[0]?.text ?? last.input;
  step.attempts = Math.max(step.attempts, new Set(outcomes.map((outcome) => keyParts(outcome).retries)).size);
  const spends = outcomes.flatMap(({ spend, reused }) => (reused === undefined && spend) || []);
  if (spends.length > 0) step.usage ??= spends.reduce(addSpend);
  const files = new Set(outcomes.flatMap((outcome) => outcome.files ?? []));
  if (files.size > 0) step.files ??= [...files];
  if (outcomes.every(({ reused }) => reused !== undefined)) step.reused = true;
  else if (outcomes.every(({ cached, type }) => cached || (type === 'tool' && step.kind === 'agent')))
    step.cached = true;
  if (last.answered) step.answered ??= last.answered;
  if (step.state === 'running') return step;

  if (last.type === 'shell' && conversation.length === 0) {
    const { bytes, undecoded, parsed, ...exit } = (last.result ?? {}) as CommandResult;
    Object.assign(step, exit);
  }
  if (step.state !== 'ok' && last.fault) step.error ??= last.fault;
  if (step.state !== 'ok' || (step.output !== undefined && !step.clipped)) return step;
  const output = outputOf(last, definition);
  if (output === undefined) return step;
  const { clipped: _, ...whole } = step;
  return { ...whole, output };
}

/** The result of a step, from its last effect. Undefined where that is not known for certain. */
function outputOf({ type, result, fault }: Outcome, definition?: Step): Json | undefined {
  if (result === undefined || fault) return undefined;
  if (type === 'model') return (result as Reply).value ?? textOf((result as Reply).message);
  if (type !== 'shell') return definition?.kind === 'node' ? undefined : withRows(result);
  const command = result as CommandResult;
  if (definition?.kind === 'shell') return decodeOutput(command, definition.parse);
  return definition && command.stdout;
}
