/** Turns outcomes, pages and heartbeat windows, which overlap, into the lines of a log. */
import { isRecoverable } from '../../common/errors.ts';
import { clip, plural } from '../../common/text.ts';
import { isBookkeeping, keyParts, type Outcome } from '../../protocol/effects.ts';
import {
  countOf,
  type Log,
  type LogChunk,
  type LogPage,
  type LogWindow,
  STREAMS,
  type Stream,
  shortenLine,
  streamIn,
} from '../../protocol/logs.ts';
import { type Reply, toolCallsOf } from '../../protocol/model.ts';
import { type ConversationEntry, conversationOf } from './conversation.ts';
import { LiveTurn } from './live-turn.ts';

const REPLY_CHARS = 8000;
const TOOL_CHARS = 500;
/** A window that skips lines is held back this long: if the command ends meanwhile, its outcome has more of them. */
const GAP_WAIT_MS = 5000;
/** Format 1 stored no log for these tools, which run a command. */
const COMMAND_TOOL = /^(shell|(exec__)?sandboxed_exec) /;

export interface LogLine {
  /** The path of its step. */
  step: string;
  label?: string;
  stream: 'stdout' | 'stderr' | 'agent';
  /** Without the line break. It is the command's or the model's own text, so escape it for its medium. */
  text: string;
}

export type LogEntry =
  | { type: 'outcome'; outcome: Outcome }
  | { type: 'log'; page: LogPage }
  /** `isLast`: nothing more will be read of this effect. */
  | { type: 'window'; window: LogWindow; isLast: boolean }
  | { type: 'expired'; workflowId: string };

type Line = Pick<LogLine, 'stream' | 'text'>;

/** An attempt at a step that has not ended. An agent's has many effects, one after another. */
interface Attempt {
  /** The number of the next line of each stream of its running command. */
  next: Map<string, number>;
  gapSince?: number;
  /** An agent's last call of its model. */
  turn?: Outcome;
  /** The call of its model that is running. */
  live?: LiveTurn;
  /** With `failed`: its lines so far. */
  held: Line[];
}

export class LogAssembler {
  private readonly attempts = new Map<string, Attempt>();

  constructor(private readonly filter: { includes?(step: string): boolean; failed?: boolean }) {}

  *linesOf(entry: LogEntry): Generator<LogLine> {
    if (entry.type === 'expired') {
      yield { step: 'run', stream: 'stderr', text: `[the history of ${entry.workflowId} has expired, with its logs]` };
      return;
    }
    const outcome = entry.type === 'outcome' ? entry.outcome : undefined;
    const effect = entry.type === 'outcome' ? entry.outcome : entry.type === 'log' ? entry.page : entry.window;
    const { step, label } = effect;
    if ((outcome && isBookkeeping(outcome)) || this.filter.includes?.(step) === false) return;

    const id = `${step}#${keyParts(effect).retries}`;
    const attempt: Attempt = this.attempts.get(id) ?? { next: new Map(), held: [] };
    this.attempts.set(id, attempt);
    if (entry.type === 'window' && !entry.isLast && waitsForGap(attempt, entry.window.log)) return;

    const ends = outcome !== undefined && endsAttempt(outcome, attempt);
    if (ends) this.attempts.delete(id);
    let lines: Iterable<Line> = outcome ? outcomeLines(outcome, attempt) : newLines(effect.log ?? [], attempt);
    if (entry.type === 'window' && entry.window.turn) {
      attempt.live ??= new LiveTurn();
      lines = agentLines([...attempt.live.follow(entry.window.turn, entry.isLast)]);
    }
    if (this.filter.failed) {
      if (ends && !outcome.fault) return;
      for (const line of lines) attempt.held.push(line);
      lines = ends ? attempt.held : [];
    }
    for (const line of lines) yield { step, ...(label !== undefined && { label }), ...line };
  }
}

function endsAttempt({ type, result, fault }: Outcome, { turn }: Attempt): boolean {
  if (type === 'model' && !fault) {
    const { message, problems } = result as Reply;
    return toolCallsOf(message).length === 0 && !problems;
  }
  if (type !== 'tool' || turn === undefined) return true;
  // An agent goes on after a tool has failed or was denied.
  return fault !== undefined && fault.kind !== 'denied' && !isRecoverable(fault.kind);
}

function* outcomeLines(outcome: Outcome, attempt: Attempt): Generator<Line> {
  const { turn } = attempt;
  if (outcome.type === 'model') attempt.turn = outcome;
  if (outcome.reused !== undefined || (outcome.cached && outcome.type !== 'model')) return;
  const held = { stdout: linesIn(outcome, 'stdout'), stderr: linesIn(outcome, 'stderr') };
  const whole = (): Log => STREAMS.map((stream) => ({ stream, line: 0, lines: held[stream]() }));
  const isCommand = outcome.type === 'shell' || (outcome.type === 'tool' && COMMAND_TOOL.test(outcome.input));
  const log = (outcome.log ?? (isCommand ? whole() : [])).map(({ lines, ...chunk }) => ({
    ...chunk,
    lines: typeof lines === 'number' ? held[chunk.stream]().slice(chunk.line, chunk.line + lines) : lines,
  }));
  yield* newLines(log, attempt);
  attempt.next.clear();
  if (attempt.turn === undefined) return;
  const { live = new LiveTurn() } = attempt;
  attempt.live = undefined;
  // The log of a coding agent has all that it said and did.
  const isNew = ({ role, name }: ConversationEntry) => !log.some(({ agent }) => agent) || (role === 'error' && !name);
  yield* agentLines(
    entriesOf(outcome, turn)
      .filter(isNew)
      .flatMap((entry) => [...live.rest(entry)]),
  );
}

function agentLines(texts: string[]): Line[] {
  return texts.flatMap(splitLines).map((text) => ({ stream: 'agent', text }));
}

/** Splits a stream of the result when it is first needed. Format 1 kept the stderr of a timeout only in the error. */
function linesIn({ result, fault }: Outcome, stream: Stream): () => string[] {
  let lines: string[] | undefined;
  return () => (lines ??= splitLines(streamIn(result, stream) ?? fault?.[stream] ?? '').map(shortenLine));
}

function splitLines(text: string): string[] {
  const lines = text.split('\n');
  if (lines.at(-1) === '') lines.pop();
  return lines;
}

/** What one outcome adds to a conversation. Tool calls come with the reply that asks for them, before they have run. */
function entriesOf(outcome: Outcome, turn: Outcome | undefined): ConversationEntry[] {
  const before = turn ? [turn] : [];
  const added = conversationOf([...before, outcome]).slice(conversationOf(before).length);
  const reply = outcome.type === 'model' && !outcome.fault ? (outcome.result as Reply) : undefined;
  const calls = reply ? toolCallsOf(reply.message) : [];
  return [
    ...added.filter(({ role }) => role !== 'call'),
    ...calls.map(({ tool, args }): ConversationEntry => ({ role: 'call', name: tool, text: args })),
  ].map((entry) => ({ ...entry, text: clip(entry.text, entry.role === 'model' ? REPLY_CHARS : TOOL_CHARS) }));
}

const streamId = ({ stream, restart = '' }: LogChunk) => stream + restart;

function* newLines(log: Log, { next }: Attempt): Generator<Line> {
  for (const chunk of log) {
    const { line } = chunk;
    const stream = chunk.agent ? 'agent' : chunk.stream;
    const from = next.get(streamId(chunk)) ?? 0;
    if (line > from) yield { stream, text: `[… ${plural(line - from, 'line')} of ${stream} left out …]` };
    for (const text of (chunk.lines as string[]).slice(Math.max(0, from - line))) {
      yield { stream, text: text.endsWith('\r') ? text.slice(0, -1) : text };
    }
    next.set(streamId(chunk), Math.max(from, line + countOf(chunk)));
  }
}

function waitsForGap(attempt: Attempt, log: Log): boolean {
  const next = new Map(attempt.next);
  const skips = log.some((chunk) => {
    const from = next.get(streamId(chunk)) ?? 0;
    next.set(streamId(chunk), Math.max(from, chunk.line + countOf(chunk)));
    return chunk.line > from;
  });
  const since = attempt.gapSince ?? Date.now();
  const waits = skips && Date.now() - since < GAP_WAIT_MS;
  attempt.gapSince = waits ? since : undefined;
  return waits;
}
