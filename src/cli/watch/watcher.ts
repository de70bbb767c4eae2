import type { RunProgress } from '../../client/inspect/progress.ts';
import type { Text } from '../output/text.ts';

/** One way to show an attached run on stderr. */
export interface Watcher {
  show(progress: RunProgress): void | Promise<void>;
  /** Prints a message that stays. */
  tell(text: Text): void;
  /** The run has closed. */
  finish(): Promise<void>;
  /** Leaves the terminal as it should be left. May be called twice. */
  close(): void;
}
