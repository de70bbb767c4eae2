import type { RunProgress } from '../../client/progress.ts';
import type { Settled } from '../../protocol/result.ts';
import type { Text } from '../view/text.ts';

/** One way to show an attached run on stderr. */
export interface Watcher {
  show(progress: RunProgress): void | Promise<void>;
  /** Prints a message that stays. */
  tell(text: Text): void;
  /** The run has closed. */
  finish(settled: Settled): void | Promise<void>;
  /** Leaves the terminal as it should be left. May be called twice. */
  close(): void;
}
