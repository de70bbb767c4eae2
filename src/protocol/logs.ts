/** What commands write and what agents do, as it is kept in a run's history. */

/** Consecutive lines of one stream, masked. */
export interface LogChunk {
  stream: 'stdout' | 'stderr';
  /** The number of its first line in the stream, from 0. A reader uses it to print each line once. */
  line: number;
  text: string;
}

export type Log = LogChunk[];

/** How much of an effect's log is in the history already. The workflow only hands it back. */
export type LogCursor = Record<LogChunk['stream'], number>;

/** What the activity of a running effect returns to put part of its log into the history. The workflow then asks again. */
export interface LogPage {
  key: string;
  step: string;
  label?: string;
  log: Log;
  next: LogCursor;
}
