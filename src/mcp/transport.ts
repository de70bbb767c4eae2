import { Transform } from 'node:stream';
import type { JSONRPCMessage, RequestId } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { LIMITS } from '../common/limits.ts';
import { quoteLongNumbers } from '../common/parse-json.ts';
import { lineRewriter } from '../system/lines.ts';

/** Room for an input that is over its limit, so that it is refused by name and does not end the connection. */
const MESSAGE_BYTES = 3 * LIMITS.valueBytes;

/** The SDK's stdio transport, which also tells whether an answer went out and when the client is gone. */
export class StdioTransport extends StdioServerTransport {
  private readonly ending = new AbortController();
  private readonly awaited = new Map<RequestId, (sent: boolean) => void>();
  /** Aborts before the SDK aborts the calls in flight. */
  readonly gone: AbortSignal = this.ending.signal;

  constructor() {
    super(process.stdin.pipe(keepLongNumbers()), process.stdout, { maxBufferSize: MESSAGE_BYTES });
  }

  /** Whether the answer to a request is written before its `signal` aborts. */
  delivery(id: RequestId, signal: AbortSignal): Promise<boolean> {
    return new Promise<boolean>((resolve) => {
      this.awaited.set(id, resolve);
      if (signal.aborted || this.gone.aborted) resolve(false);
      signal.addEventListener('abort', () => resolve(false));
    }).finally(() => this.awaited.delete(id));
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    await super.send(message);
    if (!('method' in message) && message.id !== undefined) this.awaited.get(message.id)?.('result' in message);
  }

  override close(): Promise<void> {
    this.ending.abort();
    for (const resolve of this.awaited.values()) resolve(false);
    return super.close();
  }
}

/** The SDK reads messages with `JSON.parse`, which would round a long number in an input. */
function keepLongNumbers(): Transform {
  const rewrite = lineRewriter(quoteLongNumbers, MESSAGE_BYTES);
  return new Transform({ transform: (chunk: Buffer, _encoding, done) => done(null, rewrite(chunk) || undefined) });
}
