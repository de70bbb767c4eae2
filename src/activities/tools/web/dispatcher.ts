/** How one request connects: directly or through a proxy, and in both cases only after its address is checked. */
import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { proxyOptions } from '../../proxy.ts';
import type { ToolCall } from '../define.ts';
import { checkAddresses, guardedLookup } from './address.ts';

const SILENCE_MS = 60_000;

export async function dispatcherFor(url: URL, allowed: readonly string[], call: ToolCall): Promise<Dispatcher> {
  const silence = call.timeoutMs ? 0 : SILENCE_MS;
  const options = { connect: { lookup: guardedLookup(url, allowed) }, headersTimeout: silence, bodyTimeout: silence };
  const proxy = proxyOptions(url, call.settings);
  if (!proxy) return new Agent(options);

  await checkAddresses(url, allowed, call.untrusted);
  return new EnvHttpProxyAgent({ ...options, ...proxy });
}
