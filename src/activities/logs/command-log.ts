/**
 * The log of one command, and the three ways in which it leaves the worker: a window in each heartbeat, a page when the
 * window is too small, and the rest with the outcome. All are made from the spool, so a worker that adopts the command
 * gives its lines the same numbers.
 */
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import type { CommandResult, RunContext } from '../../protocol/effects.ts';
import {
  countOf,
  type Log,
  type LogCursor,
  type LogPage,
  type LogWindow,
  STREAMS,
  type Stream,
  streamIn,
} from '../../protocol/logs.ts';
import { LogMask } from '../secrets.ts';
import { type Line, StreamLog } from './stream-log.ts';

/** A heartbeat stays well below the size at which a payload goes to storage. */
const WINDOW_BYTES = 10 * 1024;
/** More of the head than this goes into a page. The rest of a window is for the tail. */
const PAGE_BYTES = 8 * 1024;

export type Output = Record<Stream, Buffer>;

export class CommandLog {
  private readonly mask: LogMask;
  private readonly limit: number;
  private streams: Record<Stream, StreamLog>;
  private restart?: string;
  private reads = 0;
  private lastWritten: Stream = 'stdout';
  /** The output of a command that ended before the first read. It is split into lines only if that is needed. */
  private unread?: Output;

  /**
   * @param movedTo the workspace, if the command may have begun in another.
   * @param isAgent its stdout tells what a coding agent does.
   */
  constructor(
    { maxValueBytes }: Pick<RunContext, 'maxValueBytes'>,
    secrets: readonly string[],
    private readonly movedTo?: string,
    private readonly isAgent = false,
  ) {
    this.mask = new LogMask(secrets);
    this.limit = maxValueBytes > LIMITS.inlineValueBytes ? LIMITS.logBytes : LIMITS.inlineLogBytes;
    this.streams = this.emptyStreams();
  }

  /** Starts again for a round of the journal, in which the command runs from its start. */
  begin(round: number): void {
    if (round > 0) this.streams = this.emptyStreams();
    if (round > 0 || this.movedTo !== undefined) this.restart = `${this.movedTo ?? ''}.${round}`;
  }

  /** Takes all that the command has written so far. */
  read(output: Output): void {
    this.reads++;
    for (const stream of STREAMS) if (this.streams[stream].read(output[stream], this.reads)) this.lastWritten = stream;
  }

  /** Takes the output of a command that has exited by itself. */
  exited(output: Output): void {
    this.unread = output;
  }

  /** The head's lines after `cursor`, if it is time to put them into the history. */
  page(cursor?: LogCursor): Pick<LogPage, 'log' | 'next'> | undefined {
    const lines = this.after(cursor, 'head');
    if (!this.needsPage(lines)) return undefined;
    const next = { ...this.position(cursor), restart: this.restart };
    for (const { stream, number } of lines) next[stream] = number + 1;
    return { log: this.chunks(lines), next };
  }

  /** Undefined until the command has written something. It has no lines while a page is due, or it would skip some. */
  window(cursor?: LogCursor, usesPages = true): Pick<LogWindow, 'log' | 'last'> | undefined {
    const last = this.streams[this.lastWritten].lastLine();
    const [head, tail] = [this.after(cursor, 'head'), this.after(cursor, 'tail')];
    let lines: Line[] = [];
    if (!usesPages) lines = latest([...head, ...tail], WINDOW_BYTES);
    else if (!this.needsPage(head)) lines = [...head, ...latest(tail, WINDOW_BYTES - bytesOf(head))];
    return last === '' && lines.length === 0 ? undefined : { log: this.chunks(lines), last };
  }

  /**
   * The log for the outcome. Lines that its `result` holds are only counted, and with `mayOmit` there is no log at all
   * if the result says everything. `exit` is what the command gave, unless it was stopped.
   */
  finish(exit: CommandResult | undefined, result: Json | undefined, mayOmit: boolean): Log | undefined {
    const held = STREAMS.filter((stream) => {
      const text = exit?.[stream];
      return text !== undefined && text === streamIn(result, stream) && !this.mask.hasSecretLine(text);
    });
    const { unread } = this;
    const isShort = (stream: Stream) => unread !== undefined && unread[stream].length <= this.limit;
    const isPlain = this.reads === 0 && this.restart === undefined && held.filter(isShort).length === STREAMS.length;
    if (mayOmit && isPlain) return undefined;

    if (unread !== undefined) this.read(unread);
    for (const stream of STREAMS) this.streams[stream].close(this.reads, exit === undefined);
    const log = this.chunks([...this.after(undefined, 'head'), ...this.after(undefined, 'tail')]);
    if (log.length === 0) return undefined;
    return log.map((chunk) => (held.includes(chunk.stream) ? { ...chunk, lines: countOf(chunk) } : chunk));
  }

  private emptyStreams(): Record<Stream, StreamLog> {
    const empty = (stream: Stream) => new StreamLog(stream, this.mask, this.limit / 2);
    return { stdout: empty('stdout'), stderr: empty('stderr') };
  }

  private position(cursor: LogCursor | undefined): LogCursor {
    return cursor !== undefined && cursor.restart === this.restart ? cursor : { stdout: 0, stderr: 0 };
  }

  private after(cursor: LogCursor | undefined, end: 'head' | 'tail'): Line[] {
    const from = this.position(cursor);
    return STREAMS.flatMap((stream) => this.streams[stream][end].filter(({ number }) => number >= from[stream]));
  }

  /** These lines of the head no longer fit a window, or they are the last of a head that is full. */
  private needsPage(head: Line[]): boolean {
    return bytesOf(head) > PAGE_BYTES || head.some(({ stream }) => this.streams[stream].tail.length > 0);
  }

  private chunks(lines: Line[]): Log {
    const log: (Log[number] & { lines: string[] })[] = [];
    for (const { stream, number, text } of inOrder(lines)) {
      const chunk = log.at(-1);
      if (chunk?.stream === stream && chunk.line + chunk.lines.length === number) chunk.lines.push(text);
      else log.push({ stream, line: number, lines: [text], ...(this.restart && { restart: this.restart }) });
    }
    return this.isAgent ? log.map((chunk) => (chunk.stream === 'stdout' ? { ...chunk, agent: true } : chunk)) : log;
  }
}

/** What is left of an outcome's log once the pages up to `cursor` are in the history. */
export function logAfter(log: Log, cursor: LogCursor): Log {
  return log.flatMap((chunk) => {
    const known = chunk.restart === cursor.restart ? Math.max(0, cursor[chunk.stream] - chunk.line) : 0;
    if (known >= countOf(chunk)) return [];
    const lines = typeof chunk.lines === 'number' ? chunk.lines - known : chunk.lines.slice(known);
    return [{ ...chunk, line: chunk.line + known, lines }];
  });
}

/** Of the lines that one read found, those of stdout come first. */
function inOrder(lines: Line[]): Line[] {
  const rank = ({ read, stream }: Line) => 2 * read + STREAMS.indexOf(stream);
  return lines.toSorted((a, b) => rank(a) - rank(b));
}

function latest(lines: Line[], maxBytes: number): Line[] {
  const ordered = inOrder(lines);
  let room = maxBytes;
  const tooMuch = ordered.findLastIndex(({ bytes }) => {
    room -= bytes;
    return room < 0;
  });
  return ordered.slice(tooMuch + 1);
}

function bytesOf(lines: Line[]): number {
  return lines.reduce((sum, { bytes }) => sum + bytes, 0);
}
