import { AwsClient } from 'aws4fetch';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Config } from '../../project/config/schema.ts';
import type { Settings } from '../../project/settings.ts';
import type { CacheStore, Store } from './store.ts';

const REQUEST_TIMEOUT_MS = 120_000;
/** Answers that mean that the key is missing, or that a condition on it is not met. */
const REFUSALS = ['NoSuchKey', 'PreconditionFailed', 'ConditionalRequestConflict'];

type S3Config = NonNullable<Config['storage']['s3']>;

function s3Client(config: S3Config, env: Settings['env']) {
  const { bucket, endpoint } = config;
  const region = config.region ?? (env.AWS_REGION || 'us-east-1');
  const [accessKeyId, secretAccessKey] = [env[config.access_key_env], env[config.secret_key_env]];
  if (!accessKeyId || !secretAccessKey)
    throw new QanatError(
      'setup',
      `storage.s3 needs ${config.access_key_env} and ${config.secret_key_env}. Set them in the environment or the env file.`,
    );
  const sessionToken = env.AWS_SESSION_TOKEN || undefined;
  const aws = new AwsClient({ accessKeyId, secretAccessKey, sessionToken, region, service: 's3', retries: 3 });
  const base = `${(endpoint ?? `https://s3.${region}.amazonaws.com`).replace(/\/+$/, '')}/${bucket}`;
  const prefix = config.prefix.replace(/\/*$/, '/');
  const place = `s3://${bucket}/${prefix}`;

  async function send(method: string, path: string, init?: RequestInit): Promise<Response | undefined> {
    const response = await aws
      .fetch(`${base}${path}`, { ...init, method, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) })
      .catch((error: Error) => {
        throw new QanatError(
          'setup',
          `${place} does not answer (${messageOf(error.cause ?? error)}). Check storage.s3.`,
        );
      });
    if (response.ok) return response;
    const [code = `HTTP ${response.status}`] = tags(await response.text(), 'Code');
    if (method === 'HEAD' || REFUSALS.includes(code)) return undefined;
    throw new QanatError('setup', `${place} refused a ${method} (${code}). Check storage.s3 and its credentials.`);
  }

  /** The pages of XML that list what is directly under a path. */
  async function* pages(path: string): AsyncGenerator<string> {
    const query = new URLSearchParams({ 'list-type': '2', prefix: `${prefix}${path}/`, delimiter: '/' });
    for (;;) {
      const page = (await (await send('GET', `?${query}`))?.text()) ?? '';
      yield page;
      const [next] = tags(page, 'NextContinuationToken');
      if (!next) return;
      query.set('continuation-token', next);
    }
  }

  /** Undefined when the key does not exist, or a condition is not met. */
  const request = (method: string, key: string, init?: RequestInit) => send(method, `/${prefix}${key}`, init);
  const nameIn = (path: string, key: string) => key.slice(`${prefix}${path}/`.length).replace(/\/$/, '');
  return { place, request, pages, nameIn };
}

export function s3Store(config: S3Config, env: Settings['env']): Store {
  const { place, request, pages, nameIn } = s3Client(config, env);

  async function list(path: string): Promise<string[]> {
    const names: string[] = [];
    for await (const page of pages(path)) names.push(...tags(page, 'Key|Prefix').map((key) => nameIn(path, key)));
    return names.filter(Boolean);
  }

  return {
    place,
    list,
    async put(key, body) {
      if (!(await request('HEAD', key))) await request('PUT', key, { body });
    },
    async get(key) {
      const response = await request('GET', key);
      return response && new Uint8Array(await response.arrayBuffer());
    },
    async remove(path) {
      for (const name of await list(path)) await request('DELETE', `${path}/${name}`);
    },
  };
}

/** S3 does not record reads, so an entry counts as last used when it was written. */
export function s3CacheStore(config: S3Config, env: Settings['env'], path: string): CacheStore {
  const { request, pages, nameIn } = s3Client(config, env);
  return {
    get: async (name) => (await request('GET', `${path}/${name}`))?.text(),
    put: async (name, body) => void (await request('PUT', `${path}/${name}`, { body })),
    create: async (name, body) =>
      (await request('PUT', `${path}/${name}`, { body, headers: { 'if-none-match': '*' } })) !== undefined,
    delete: async (name) => void (await request('DELETE', `${path}/${name}`)),
    async *list() {
      for await (const page of pages(path))
        for (const object of page.split('<Contents>').slice(1)) {
          const [key = '', size, time = ''] = ['Key', 'Size', 'LastModified'].map((tag) => tags(object, tag)[0]);
          yield { name: nameIn(path, key), bytes: Number(size), usedAt: Date.parse(time) };
        }
    },
  };
}

/** Keys and prefixes hold no character that XML escapes, so their elements need no unescaping. */
function tags(xml: string, names: string): string[] {
  return [...xml.matchAll(new RegExp(`<(?:${names})>([^<]*)<`, 'g'))].map(([, text = '']) => text);
}
