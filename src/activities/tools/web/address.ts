import { promises as dns, lookup } from 'node:dns';
import type { LookupFunction } from 'node:net';
import ipaddr from 'ipaddr.js';
import { QanatError } from '../../../common/errors.ts';

/** IPv6 addresses that a gateway turns into the IPv4 address in their last four bytes. */
const NAT64 = ipaddr.parseCIDR('64:ff9b::/96');
const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');

/** Whether an IP address is one of the open internet: not loopback, private, link-local or otherwise reserved. */
export function isPublic(text: string): boolean {
  const address = ipaddr.process(text);
  if (address.kind() === 'ipv4') return address.range() === 'unicast';
  if (address.match(NAT64)) return isPublic(address.toByteArray().slice(12).join('.'));
  return address.match(GLOBAL_IPV6) && address.range() === 'unicast';
}

const bare = (host: string) => host.replace(/^\[|\]$/g, '').toLowerCase();

/** An entry is a name or an address, with or without a port, or a range such as 10.0.0.0/8. */
function isListed(entry: string, url: URL, text: string): boolean {
  const address = ipaddr.process(text);
  if (ipaddr.isValidCIDR(entry)) {
    const range = ipaddr.parseCIDR(entry);
    return range[0].kind() === address.kind() && address.match(range);
  }
  const [, host = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (url.port || (url.protocol === 'https:' ? '443' : '80'))) return false;
  if (!ipaddr.isValid(bare(host))) return bare(host) === url.hostname;
  return ipaddr.process(bare(host)).toString() === address.toString();
}

/** Whether a request for `url` may connect to this address, given the entries of `web.allow_private`. */
export function mayConnect(url: URL, address: string, allowed: readonly string[]): boolean {
  return isPublic(address) || allowed.some((entry) => isListed(entry, url, address));
}

function refusal({ host }: URL): QanatError {
  return new QanatError(
    'denied',
    `${host} is a private or link-local address. To allow it, add "${host}" to web.allow_private in qanat.yaml.`,
  );
}

/** Names that only a private network can resolve. */
const PRIVATE_NAME = /^[^.]+\.?$|\.(internal|local|localhost|localdomain|lan|home|home\.arpa|corp|intranet)\.?$/;

/**
 * For a request through a proxy, which resolves the name again and may pick any of its addresses. Often only the proxy
 * can resolve names. Such a name cannot be checked, so it is left to the operator's steps.
 */
export async function checkAddresses(url: URL, allowed: readonly string[], untrusted: boolean): Promise<void> {
  const addresses = await dns.lookup(bare(url.hostname), { all: true }).catch(() => undefined);
  if (addresses?.some(({ address }) => !mayConnect(url, address, allowed))) throw refusal(url);
  if (addresses || allowed.some((entry) => [url.host, url.hostname].includes(entry.toLowerCase()))) return;
  if (!untrusted && !PRIVATE_NAME.test(url.hostname)) return;
  throw new QanatError(
    'denied',
    `This machine cannot resolve ${url.hostname}, so it cannot check that its address is public. ` +
      `To leave that to the proxy, add "${url.host}" to web.allow_private in qanat.yaml.`,
  );
}

/**
 * Gives the name resolution for one connection. It checks the very addresses that are connected to, so a name cannot
 * answer one way for the check and another for the request. An address in the URL is never resolved, so it is checked now.
 */
export function guardedLookup(url: URL, allowed: readonly string[]): LookupFunction {
  const literal = bare(url.hostname);
  if (ipaddr.isValid(literal) && !mayConnect(url, literal, allowed)) throw refusal(url);
  return (hostname, options, callback) =>
    lookup(hostname, { ...options, all: true }, (error, addresses) => {
      if (error) return callback(error, []);
      const permitted = addresses.filter(({ address }) => mayConnect(url, address, allowed));
      const [first] = permitted;
      if (!first) callback(refusal(url), []);
      else if (options.all) callback(null, permitted);
      else callback(null, first.address, first.family);
    });
}
