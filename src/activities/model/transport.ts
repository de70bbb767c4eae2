/** The HTTP between a provider's package and its server. It corrects the bodies that a package would misread. */
import type { Dispatcher } from 'undici';
import { isMap, type Json, type JsonMap, own, setOwn } from '../../common/json.ts';
import { lazily } from '../../common/memoise.ts';
import { quoteLongNumbers } from '../../common/parse-json.ts';
import type { Settings } from '../../project/settings.ts';
import { proxyOptions } from '../proxy.ts';
import { ErrorInReply } from './failure.ts';

/** A model may think in silence for more than the five minutes that `fetch` would wait. */
const SILENCE_MS = 20 * 60_000;
/** A proxy cannot reach a server on this machine. */
const LOOPBACK = /^(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])$/;

const loadUndici = lazily(() => import('undici'));
/** By their proxy variables, which each run has for itself. */
const dispatchers = new Map<string, Dispatcher>();

export async function post(url: string, init: RequestInit | undefined, settings: Settings): Promise<Response> {
  const undici = await loadUndici();
  const target = new URL(url);
  const proxy = LOOPBACK.test(target.hostname) ? undefined : proxyOptions(target, settings);
  const key = JSON.stringify(proxy ?? null);
  let dispatcher = dispatchers.get(key);
  if (dispatcher === undefined) {
    const timeouts = { headersTimeout: SILENCE_MS, bodyTimeout: SILENCE_MS };
    dispatcher = proxy ? new undici.EnvHttpProxyAgent({ ...timeouts, ...proxy }) : new undici.Agent(timeouts);
    dispatchers.set(key, dispatcher);
  }
  return (await undici.fetch(url, { ...(init as object), dispatcher })) as Response;
}

/** Adds the fields of `more` at every depth. A `null` removes a field. */
export function merged(base: JsonMap, more: JsonMap, keepsNulls = false): JsonMap {
  const result = { ...base };
  for (const [key, value] of Object.entries(more)) {
    const known = own(base, key);
    if (value === null && !keepsNulls) delete result[key];
    else setOwn(result, key, isMap(known) && isMap(value) ? merged(known, value, keepsNulls) : value);
  }
  return result;
}

/** For Google, which streams a tool's arguments as a JSON object. The package would round a long number in it. */
export function withLongNumbersQuoted({ body, headers }: Response): Response {
  let rest = '';
  const byLine = new TransformStream<string, string>({
    transform(chunk, lines) {
      const end = chunk.lastIndexOf('\n') + 1;
      if (end > 0) lines.enqueue(quoteLongNumbers(rest + chunk.slice(0, end)));
      rest = (end > 0 ? '' : rest) + chunk.slice(end);
    },
  });
  const quoted = body?.pipeThrough(new TextDecoderStream()).pipeThrough(byLine).pipeThrough(new TextEncoderStream());
  return new Response(quoted, { headers });
}

/** The text of a reply that came in one piece, with a status of success. Throws the error in it, if it holds one. */
export function checkedBody(text: string, headers: Headers): string {
  let body: Json;
  try {
    body = JSON.parse(quoteLongNumbers(text));
  } catch {
    return text;
  }
  if (!isMap(body)) return text;
  const [choice] = Array.isArray(body.choices) ? body.choices.filter(isMap) : [];
  const error = body.error || choice?.error || (body.object === 'error' && body);
  if (error) throw new ErrorInReply(error, headers);

  // The package reports a reason that is null as it does one that is left out, which simple servers do.
  if (choice?.finish_reason === null) choice.finish_reason = 'null';
  // It does not read the status of a response at all.
  if (Array.isArray(body.output) && (body.status ?? 'completed') !== 'completed')
    body.incomplete_details ??= { reason: String(body.status) };
  const calls = [isMap(choice?.message) ? choice.message.tool_calls : null, body.output].flat().filter(isMap);
  for (const call of calls) {
    const target = call.type === 'function_call' ? call : call.function;
    if (isMap(target) && typeof target.arguments !== 'string')
      target.arguments = JSON.stringify(target.arguments ?? {});
  }
  return JSON.stringify(body);
}
