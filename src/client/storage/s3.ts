import { AwsClient } from 'aws4fetch';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Config } from '../../project/config/schema.ts';
import type { Settings } from '../../project/settings.ts';
import type { Store } from './store.ts';

const REQUEST_TIMEOUT_MS = 120_000;

export function s3Store(config: NonNullable<Config['storage']['s3']>, env: Settings['env']): Store {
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

  /** Undefined when the key does not exist. */
  async function request(method: string, path: string, body?: Uint8Array): Promise<Response | undefined> {
    const response = await aws
      .fetch(`${base}${path}`, { method, body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) })
      .catch((error: Error) => {
        throw new QanatError(
          'setup',
          `${place} does not answer (${messageOf(error.cause ?? error)}). Check storage.s3.`,
        );
      });
    if (response.ok) return response;
    const [code = `HTTP ${response.status}`] = tags(await response.text(), 'Code');
    if (method === 'HEAD' || code === 'NoSuchKey') return undefined;
    throw new QanatError('setup', `${place} refused a ${method} (${code}). Check storage.s3 and its credentials.`);
  }

  async function list(path: string): Promise<string[]> {
    const under = `${prefix}${path}/`;
    const query = new URLSearchParams({ 'list-type': '2', prefix: under, delimiter: '/' });
    const names: string[] = [];
    for (;;) {
      const page = (await (await request('GET', `?${query}`))?.text()) ?? '';
      names.push(...tags(page, 'Key|Prefix').map((key) => key.slice(under.length).replace(/\/$/, '')));
      const [next] = tags(page, 'NextContinuationToken');
      if (!next) return names.filter(Boolean);
      query.set('continuation-token', next);
    }
  }

  return {
    place,
    list,
    async put(key, data) {
      if (!(await request('HEAD', `/${prefix}${key}`))) await request('PUT', `/${prefix}${key}`, data);
    },
    async get(key) {
      const response = await request('GET', `/${prefix}${key}`);
      return response && new Uint8Array(await response.arrayBuffer());
    },
    async remove(path) {
      for (const name of await list(path)) await request('DELETE', `/${prefix}${path}/${name}`);
    },
  };
}

/** Keys and prefixes hold no character that XML escapes, so their elements need no unescaping. */
function tags(xml: string, names: string): string[] {
  return [...xml.matchAll(new RegExp(`<(?:${names})>([^<]*)<`, 'g'))].map(([, text = '']) => text);
}
