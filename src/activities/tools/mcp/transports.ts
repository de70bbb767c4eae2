/** The SDK's transports, changed so that numbers keep their digits and a request that is cut off fails at once. */
import {
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { fetchKeepingNumbers, keepNumbersOverStdio, MESSAGE_BYTES } from './numbers.ts';

export type LocalAddress = { command: string; args: string[]; env: Record<string, string> };
export type RemoteAddress = { url: string; headers: Record<string, string> };

/** The code of the error for a request that was never answered. No server sends it. */
export const CUT_OFF = -(2 ** 31);

export function overStdio(
  { command, args, env }: LocalAddress,
  cwd: string,
  onStderr: (text: string) => void,
): Transport {
  const transport = new StdioClientTransport({ command, args, env, cwd, stderr: 'pipe', maxBufferSize: MESSAGE_BYTES });
  keepNumbersOverStdio(transport);
  transport.stderr?.on('data', (chunk: Buffer) => onStderr(chunk.toString()));
  return transport;
}

export function overHttp({ url, headers }: RemoteAddress): Transport {
  const transport = new StreamableHTTPClientTransport(new URL(url), {
    requestInit: { headers },
    fetch: fetchKeepingNumbers,
  });
  // Left alone, a request whose stream ends without an answer would wait until its timeout.
  const send = transport.send.bind(transport);
  const waiting = new Set<unknown>();
  transport.onmessage = (message) => {
    if (!('method' in message)) waiting.delete(message.id);
  };
  transport.send = (message, options) => {
    // The SDK has its own hook on the streams that it keeps open for notifications.
    if (!('method' in message && 'id' in message) || options?.onRequestStreamEnd) return send(message, options);
    const { id } = message;
    waiting.add(id);
    const onRequestStreamEnd = () => {
      if (waiting.delete(id))
        transport.onmessage?.({ jsonrpc: '2.0', id, error: { code: CUT_OFF, message: 'Connection closed' } });
    };
    return send(message, { ...options, onRequestStreamEnd });
  };
  return transport;
}

/** The transport of revision 2024-11-05: one stream of events has all the answers. */
export function overSse({ url, headers }: RemoteAddress): Transport {
  const transport = new SSEClientTransport(new URL(url), {
    requestInit: { headers },
    // The SDK's own error has no status, and that says whether a call reached its tool.
    async fetch(target, init) {
      const response = await fetchKeepingNumbers(target, init);
      const { status, statusText } = response;
      if (init?.method !== 'POST' || status < 400) return response;
      const message = `HTTP ${status}: ${await response.text()}`;
      throw new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, message, { status, statusText });
    },
  });
  // The SDK would open a new stream. That is a new session, in which no call in flight is ever answered.
  transport.onerror = (error) => {
    if (error instanceof SseError) void transport.close();
  };
  return transport;
}
