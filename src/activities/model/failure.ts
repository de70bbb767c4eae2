import type { APICallError } from '@ai-sdk/provider';
import { messageOf, QanatError } from '../../common/errors.ts';
import { clip } from '../../common/text.ts';
import { addressOf } from './providers.ts';
import type { Model } from './resolve.ts';

/** Why a request failed, by what may be done about it. */
export interface Failure {
  /** `temporary`: it may work later. `overflow`: the prompt is too long. `format`: the schema cannot be enforced. */
  cause: 'temporary' | 'overflow' | 'format' | 'final';
  /** How long the provider asked us to wait. */
  waitMs?: number;
  /** What to report if nothing helps. */
  error: QanatError;
}

/** The words of Anthropic, Bedrock, OpenAI, Google, xAI, Groq, vLLM and llama.cpp, none of which has a status for it. */
const OVERFLOW =
  /(prompt|input) is too long|context[ _](length|window|size|limit)|input token count|maximum (model|prompt) length|length of the messages|model token limit|request_too_large/i;
const FORMAT =
  /response_?(format|schema)|json[_ ](schema|mode)|structured output|mime type|output_config|text\.format/i;
/** Google answers a wrong key with 400, and OpenAI an empty account with 429. */
const ACCOUNT = /API_KEY_INVALID|insufficient_quota|credit balance/;
const SETUP_STATUSES = [401, 402, 403, 404];

function requestedWait(headers: Record<string, string>, body: string): number | undefined {
  const after = headers['retry-after'] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1];
  const readings = [Number(headers['retry-after-ms']), Number(after) * 1000, Date.parse(after ?? '') - Date.now()];
  const ms = readings.find(Number.isFinite);
  return ms === undefined ? undefined : Math.max(0, ms);
}

function advice({ name, api_key_env }: Model, status: number | undefined, reported: string): string {
  if (status === undefined || status === 404 || status < 300)
    return ` Check base_url and model under models.${name} in qanat.yaml.`;
  if (status === 401 || status === 403 || reported.includes('API_KEY_INVALID'))
    return api_key_env ? ` Check the key in ${api_key_env}.` : ` If it needs a key, set models.${name}.api_key_env.`;
  if (OVERFLOW.test(reported)) return ` Shorten the prompt, or lower models.${name}.max_output_tokens.`;
  if (/not support tools|enable-auto-tool-choice/.test(reported))
    return ' For a model that takes no tools, give the step capabilities: {tools: []}.';
  return '';
}

/** Reads what a provider's package threw. */
export function classify(thrown: unknown, model: Model): Failure {
  const { statusCode: status, responseHeaders = {}, responseBody, data, isRetryable } = thrown as Partial<APICallError>;
  const body = typeof responseBody === 'string' ? responseBody : '';
  // Without `data` the package did not know the shape of the body, and its message is only the status text.
  const words = (data === undefined && body.trim()) || messageOf(thrown);
  const reported = `${words} ${body}`;
  const quoted = clip(model.key ? words.replaceAll(model.key, '***') : words, 1000).replace(/\.?\s*$/, '.');
  const how = status === undefined ? 'failed' : `answered ${status}`;
  const message = `The model '${model.name}' (${model.model} at ${new URL(addressOf(model)).host}) ${how}: ${quoted}`;
  const setup = SETUP_STATUSES.includes(status ?? 0) || ACCOUNT.test(reported);
  const error = new QanatError(setup ? 'setup' : 'agent', message + advice(model, status, reported));

  if (setup) return { cause: 'final', error };
  if (status === 413 || (status !== 429 && OVERFLOW.test(reported))) return { cause: 'overflow', error };
  if (isRetryable) return { cause: 'temporary', waitMs: requestedWait(responseHeaders, body), error };
  const unsupported = (thrown as Error).name === 'AI_UnsupportedFunctionalityError';
  return { cause: unsupported || FORMAT.test(reported) ? 'format' : 'final', error };
}
