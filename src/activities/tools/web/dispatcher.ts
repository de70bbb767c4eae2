/** How one request connects: directly or through a proxy, and in both cases only after its address is checked. */
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { QanatError } from '../../../common/errors.ts';
import type { ToolCall } from '../define.ts';
import { checkAddresses, guardedLookup } from './address.ts';

const SILENCE_MS = 60_000;

export async function dispatcherFor(url: URL, allowed: readonly string[], call: ToolCall): Promise<Dispatcher> {
  const silence = call.timeoutMs ? 0 : SILENCE_MS;
  const options = { connect: { lookup: guardedLookup(url, allowed) }, headersTimeout: silence, bodyTimeout: silence };
  const { env } = call.settings;
  const variable = (key: string) => env[key] || env[key.toUpperCase()] || '';
  const name = url.protocol === 'https:' ? 'https_proxy' : 'http_proxy';
  const proxy = variable(name);
  if (!proxy) return new Agent(options);

  await checkAddresses(url, allowed, call.untrusted);
  const uri = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!/^https?:/.test(uri) || !URL.canParse(uri))
    throw new QanatError('setup', `${name.toUpperCase()} must be the URL of an http or https proxy.`);
  // As for curl, `example.com` stands for its subdomains too. To undici it is one host.
  const noProxy = variable('no_proxy').replace(/(?<=^|[,\s])\.?([\w-][^,\s]*)/g, '$1,.$1');
  // Many proxies allow a tunnel only for https.
  const routes = { httpProxy: uri, httpsProxy: uri, noProxy, proxyTunnel: false };
  return new EnvHttpProxyAgent({ ...options, ...routes });
}
