import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';

/**
 * The owner's browser also sends the requests of other sites' pages. `Host` shows a site whose name was pointed at this
 * server. A link is let through, since the page that has it cannot read the reply.
 *
 * @param names the host names under which it is served. A proxy may or may not pass on that of `publicUrl`.
 */
export function isFromAnotherSite({ method, headers }: IncomingMessage, names: string[], publicUrl?: string): boolean {
  const own = `http://${headers.host}`;
  if (!URL.canParse(own)) return true;
  const [{ hostname, origin }, proxy] = [new URL(own), publicUrl === undefined ? undefined : new URL(publicUrl)];
  if (!isIP(hostname.replace(/^\[|\]$/g, '')) && ![...names, proxy?.hostname].includes(hostname)) return true;
  if (![undefined, origin, proxy?.origin].includes(headers.origin)) return true;
  const isLink = method === 'GET' && headers['sec-fetch-dest'] === 'document';
  return !isLink && ![undefined, 'none', 'same-origin'].includes(headers['sec-fetch-site']);
}
