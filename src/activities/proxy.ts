/** The proxy variables of a run, as options of undici's `EnvHttpProxyAgent`. */
import { QanatError } from '../common/errors.ts';
import type { Settings } from '../project/settings.ts';

/** Undefined if no variable names a proxy for this protocol. */
export function proxyOptions({ protocol }: URL, { env }: Settings) {
  const variable = (key: string) => env[key] || env[key.toUpperCase()] || '';
  const name = protocol === 'https:' ? 'https_proxy' : 'http_proxy';
  const proxy = variable(name);
  if (!proxy) return undefined;
  const uri = proxy.includes('://') ? proxy : `http://${proxy}`;
  if (!/^https?:/.test(uri) || !URL.canParse(uri))
    throw new QanatError('setup', `${name.toUpperCase()} must be the URL of an http or https proxy.`);
  // As for curl, `example.com` stands for its subdomains too. To undici it is one host.
  const noProxy = variable('no_proxy').replace(/(?<=^|[,\s])\.?([\w-][^,\s]*)/g, '$1,.$1');
  // Many proxies allow a tunnel only for https.
  return { httpProxy: uri, httpsProxy: uri, noProxy, proxyTunnel: false };
}
