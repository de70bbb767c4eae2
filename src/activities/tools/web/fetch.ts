import { setTimeout as sleep } from 'node:timers/promises';
import { QanatError } from '../../../common/errors.ts';
import { clip } from '../../../common/text.ts';
import type { ToolCall } from '../define.ts';
import type { WebRequest, WebResponse } from './request.ts';

const SHOWN_CHARACTERS = 500;
const TOO_MANY_REQUESTS = 429;
/** For all the waits of a step that has no `timeout`. */
const PATIENCE_MS = 5 * 60_000;
const MAX_WAITS = 20;
const MIN_WAIT_MS = 100;
/** For a server that does not say how long to wait. */
const BACKOFF_MS = [1000, 2000, 4000];

/** The HTTP client is loaded on first use. */
const send = async (request: WebRequest, call: ToolCall) => (await import('./request.ts')).request(request, call);

/** Makes a request, and fails unless its status is 2xx. */
export async function fetchOk(request: WebRequest, call: ToolCall): Promise<WebResponse> {
  return checkStatus(await send(request, call), request, call);
}

/** Also waits out a 429, after which any request is safe to send again. `ok` takes the place of 2xx. */
export async function fetchPatiently(request: WebRequest, call: ToolCall, ok?: number[]): Promise<WebResponse> {
  const deadline = Date.now() + (call.timeoutMs ?? PATIENCE_MS);
  for (let waits = 0; ; waits++) {
    const response = await send(request, call);
    if (response.status_code !== TOO_MANY_REQUESTS || ok?.includes(TOO_MANY_REQUESTS))
      return checkStatus(response, request, call, ok);
    const ms = retryAfterMs(response) ?? BACKOFF_MS[waits];
    if (ms === undefined || waits === MAX_WAITS)
      throw statusError(response, request, call, `That was after ${waits} waits. Send fewer requests, with \`rate\`.`);
    if (Date.now() + ms > deadline) {
      const advice = `The server asks for a wait of ${Math.ceil(ms / 1000)} s. Give the step a longer \`timeout\`.`;
      throw statusError(response, request, call, advice);
    }
    await sleep(ms, undefined, { signal: call.signal });
  }
}

/** The header has seconds or a date. A date is on the server's clock, which may differ from this one. */
function retryAfterMs({ headers: { 'retry-after': after = '', date = '' } }: WebResponse): number | undefined {
  const ms = /^\d+(\.\d+)?$/.test(after) ? Number(after) * 1000 : Date.parse(after) - (Date.parse(date) || Date.now());
  return Number.isNaN(ms) ? undefined : Math.max(ms, MIN_WAIT_MS);
}

function checkStatus(response: WebResponse, request: WebRequest, call: ToolCall, ok?: number[]): WebResponse {
  const { status_code } = response;
  if (ok ? ok.includes(status_code) : status_code >= 200 && status_code < 300) return response;
  throw statusError(response, request, call);
}

function statusError({ status_code, url, content }: WebResponse, request: WebRequest, call: ToolCall, advice?: string) {
  const said = content.trim() && `: ${clip(call.mask(content.trim()), SHOWN_CHARACTERS)}`;
  const message = `${request.method ?? 'GET'} ${url} gave status ${status_code}${said}`;
  return new QanatError('tool', advice ? `${message}\n${advice}` : message, { status_code });
}
