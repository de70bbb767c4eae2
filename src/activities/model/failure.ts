/** Reads the errors of providers, and says what may be done about each. */
import type { APICallError } from '@ai-sdk/provider';
import { type ErrorKind, messageOf, QanatError } from '../../common/errors.ts';
import { clip } from '../../common/text.ts';
import { addressOf } from './providers.ts';
import type { Model } from './resolve.ts';

/** What a request can do without, if the server refuses it. */
export type Feature = 'schema' | 'stream' | 'earlier reasoning' | 'tool images';

export interface Failure {
  /**
   * `temporary`: it may work later. `rate`: too many requests. `overflow`: the prompt is too long. `empty`: the reply
   * has nothing in it. `unusable`: only another model can help. `final`: nothing can.
   */
  cause: 'temporary' | 'rate' | 'overflow' | 'empty' | 'unusable' | 'final';
  /** How long the provider asked us to wait. */
  waitMs?: number;
  /** The features that the error mentions. */
  features?: Feature[];
  /** What to report if nothing helps. */
  error: QanatError;
}

/** The words of Anthropic, Bedrock, OpenAI, Google, xAI, Groq, vLLM and llama.cpp, none of which has a status for it. */
const OVERFLOW =
  /(prompt|input) is too long|context[ _](length|window|size|limit)|input token count|maximum (model|prompt) length|length of the messages|model token limit|request_too_large/i;
/** A 429 for a request that is larger than a whole minute's tokens. */
const OVER_THE_RATE = /request too large/i;
const FEATURES: [Feature, RegExp][] = [
  [
    'earlier reasoning',
    /reasoning[_ ]content|thinking.{0,12}block|bound to a different|signature|encrypted[_ ]content/i,
  ],
  [
    'schema',
    /response_?(format|schema)|json[_ ](schema|mode)|structured output|mime type|output_config|text\.format|grammar|schema is too|too many (optional|states)|forces tool use/i,
  ],
  ['stream', /\bstream/i],
  ['tool images', /image|vision|multi-?modal/i],
];
/** Google answers a wrong key with 400, Anthropic an account at its limit with 400, and OpenAI an empty one with 429. */
const ACCOUNT =
  /API_KEY_INVALID|insufficient[_ ](quota|balance|credits|funds)|credit balance|API usage limits|spend(ing)?[_ ](limit|cap)|billing_(hard_limit|not_active|error)|exceeded_current_quota|available credits/i;
/** Google says the same of a minute's quota, and then names its own status. */
const NO_QUOTA = /^(?!.*(RESOURCE_EXHAUSTED|retry)).*exceeded your current quota/is;
/** Google asks for a wait of seconds even then. */
const DAILY_QUOTA = /PerDay|per-day/;
const SETUP_STATUSES = [401, 402, 403, 404];
const STATUS_WORDS: [RegExp, number][] = [
  [/rate_?limit|RESOURCE_EXHAUSTED|quota|too_many/i, 429],
  [/authentication|api_key/i, 401],
  [/permission/i, 403],
  [/invalid|bad_?request|context_length/i, 400],
];

/** An error that came after a status of success: in the body, or in the middle of a stream. */
export class ErrorInReply extends Error implements Partial<APICallError> {
  readonly statusCode: number;
  readonly responseBody: string;
  readonly responseHeaders: Record<string, string>;
  readonly data = {};

  /** @param reported the provider's error object, or what its package made of that. */
  constructor(reported: unknown, headers?: Headers) {
    const { message, code, status, statusCode, type, responseBody } = Object(reported);
    super(typeof message === 'string' ? message : JSON.stringify(reported));
    this.responseBody = responseBody ?? (reported instanceof Error ? '' : JSON.stringify(reported));
    this.responseHeaders = Object.fromEntries(headers ?? []);
    const words = [type, code, status, /"type":"(\w+)"/.exec(this.responseBody)?.[1]].join(' ');
    // The packages say 500 for whatever they do not know.
    const stated = [code, status, statusCode].map(Number).find((each) => each >= 400 && each < 600 && each !== 500);
    this.statusCode = stated ?? STATUS_WORDS.find(([pattern]) => pattern.test(words))?.[1] ?? 500;
  }
}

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
  if (OVERFLOW.test(reported) || OVER_THE_RATE.test(reported))
    return ` Shorten the prompt, or lower models.${name}.max_output_tokens.`;
  if (/not support tools|enable-auto-tool-choice/.test(reported))
    return ' For a model that takes no tools, give the step tools: [].';
  return '';
}

/** Reads what a provider's package threw. */
export function classify(thrown: unknown, model: Model): Failure {
  if (thrown instanceof QanatError) return { cause: 'final', error: thrown };
  const { statusCode: status, responseHeaders = {}, responseBody, data, isRetryable } = thrown as Partial<APICallError>;
  const body = typeof responseBody === 'string' ? responseBody : '';
  // Without `data` the package did not know the shape of the body, and its message is only the status text.
  const words = (data === undefined && body.trim()) || messageOf(thrown);
  const reported = `${words} ${body}`;
  const quoted = clip(model.key ? words.replaceAll(model.key, '***') : words, 1000).replace(/\.?\s*$/, '.');
  const how = status === undefined ? 'failed' : `answered ${status}`;
  const message = `The model '${model.name}' (${model.model} at ${new URL(addressOf(model)).host}) ${how}: ${quoted}`;
  const failure = (cause: Failure['cause'], kind: ErrorKind = 'agent'): Failure => ({
    cause,
    waitMs: requestedWait(responseHeaders, body),
    error: new QanatError(kind, message + advice(model, status, reported)),
  });

  // A reply that cannot be read is the model's own text, in which none of the words below mean anything.
  if ((status ?? 300) < 300 || (thrown as Error).name === 'AI_InvalidResponseDataError') return failure('temporary');
  // Google streams at a path of its own, which a simple server may lack.
  if (status === 404 && model.provider === 'google') return { ...failure('final', 'setup'), features: ['stream'] };
  const hasNoQuota = model.provider !== 'google' && NO_QUOTA.test(reported);
  if (SETUP_STATUSES.includes(status ?? 0) || ACCOUNT.test(reported) || hasNoQuota) return failure('final', 'setup');
  if (status === 429 && DAILY_QUOTA.test(reported)) return failure('unusable', 'setup');
  if (status === 429) return failure(OVER_THE_RATE.test(reported) ? 'overflow' : 'rate');
  if (status === 413 || OVERFLOW.test(reported)) return failure('overflow');
  if (isRetryable || status === 408 || (status ?? 0) >= 500) return failure('temporary');
  const isUnsupported = (thrown as Error).name === 'AI_UnsupportedFunctionalityError';
  const features = FEATURES.filter(([, pattern]) => pattern.test(reported)).map(([feature]) => feature);
  return { ...failure('final'), features: isUnsupported ? ['schema'] : features };
}
