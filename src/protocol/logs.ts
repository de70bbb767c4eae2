/** What commands write, as it is kept in a run's history and in the heartbeats of its activities. */
import { isMap, type Json } from '../common/json.ts';
import { LIMITS } from '../common/limits.ts';
import { plural } from '../common/text.ts';

export const STREAMS = ['stdout', 'stderr'] as const;
export type Stream = (typeof STREAMS)[number];

/** Consecutive lines of one stream, masked. */
export interface LogChunk {
  stream: Stream;
  /** The number of its first line in the stream, from 0. It lets a reader print each line once, and see a gap. */
  line: number;
  /** The lines; or only their count, if the outcome's result holds them already. */
  lines: string[] | number;
  /** Set when a crash made the command run again, so that its line numbers start again. */
  restart?: string;
  /** The lines are Qanat's account of the events that a coding agent printed. */
  agent?: true;
}

export type Log = LogChunk[];

/** How many lines of each stream are in the history already. The workflow only hands it back. */
export type LogCursor = Record<Stream, number> & Pick<LogChunk, 'restart'>;

interface EffectLog {
  key: string;
  step: string;
  label?: string;
  log: Log;
}

/** What the activity of a running effect returns to put part of its log into the history. The workflow then asks again. */
export interface LogPage extends EffectLog {
  next: LogCursor;
}

/** The heartbeat details of a running command: the lines after its last page, or the latest of them. */
export interface LogWindow extends EffectLog {
  /** The last line that it wrote, even if that is not finished. */
  last: string;
  /** Of a call of a model: what it does or waits for, and the start of its reply. Masked. */
  turn?: { prompt?: string; status: string; model?: string; text: string };
  /** What keeps failing for its run on that worker. */
  retrying?: Retrying[];
}

/** Something that is tried again until it works. */
export interface Retrying {
  what: string;
  failures: number;
  /** Of the last failure that is known. */
  message: string;
  stack?: string;
}

export const countOf = ({ lines }: LogChunk): number => (typeof lines === 'number' ? lines : lines.length);

/** Keeps both ends of a line that is too long. No character is cut in half. */
export function shortenLine(text: string): string {
  if (text.length <= LIMITS.logLineCharacters) return text;
  const half = LIMITS.logLineCharacters / 2;
  const start = text.slice(0, half).replace(/[\ud800-\udbff]$/, '');
  const end = text.slice(-half).replace(/^[\udc00-\udfff]/, '');
  return `${start}[… ${plural(text.length - start.length - end.length, 'character')} left out …]${end}`;
}

/** What the result of a command holds of one stream. The tool `shell` gives its stdout alone. */
export function streamIn(result: Json | undefined, stream: Stream): string | undefined {
  const text = isMap(result) ? result[stream] : stream === 'stdout' && result;
  return typeof text === 'string' ? text : undefined;
}
