import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import type { Address } from '../../protocol/coordination.ts';
import type { Commands } from '../engine/commands.ts';

/** Temporal allows 2,000 signals that are not delivered yet, and 4 MB for one workflow task. */
const MAX_SIGNALS = 200;
const MAX_BYTES = 1024 * 1024;

/** Sends signals of one name to many runs, a limited number at a time. */
export class Outbox<T extends { id: string }> {
  private readonly waiting: [Address, T][] = [];
  private readonly sending = { signals: 0, bytes: 0 };

  constructor(
    private readonly commands: Commands,
    private readonly name: string,
    /** Hears of a message whose workflow has closed. */
    private readonly onLost?: (message: T) => void,
  ) {}

  get isEmpty(): boolean {
    return this.sending.signals === 0;
  }

  send(to: Address, message: T): void {
    this.waiting.push([to, message]);
    this.sendMore();
  }

  private sendMore(): void {
    const { sending } = this;
    while (this.waiting.length > 0 && sending.signals < MAX_SIGNALS && sending.bytes < MAX_BYTES) {
      const [{ workflowId, runId }, message] = this.waiting.shift() as [Address, T];
      const bytes = sizeOf(message as unknown as Json);
      sending.signals++;
      sending.bytes += bytes;
      void this.commands.signal(workflowId, this.name, message, runId).then((isDelivered) => {
        sending.signals--;
        sending.bytes -= bytes;
        if (!isDelivered) this.onLost?.(message);
        this.sendMore();
      });
    }
  }
}
