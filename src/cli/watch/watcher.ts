import type { LogLine } from '../../client/inspect/logs.ts';
import type { RunProgress } from '../../client/inspect/progress.ts';
import type { Text } from '../../render/text.ts';

/** One way to show an attached run on stderr. */
export interface Watcher {
  show(progress: RunProgress): void | Promise<void>;
  /** Prints a message that stays. */
  notify(text: Text): void;
  /** Resolves when the line is written, so that a slow reader does not make lines pile up in memory. */
  log(line: LogLine): Promise<unknown>;
  /** The run has closed. */
  finish(): Promise<void>;
  /** Leaves the terminal as it should be left. May be called twice. */
  close(): void;
}
