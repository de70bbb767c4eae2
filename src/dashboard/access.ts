/**
 * Who may use the dashboard. It can start commands, so only its owner may.
 *
 * The token travels in a header and never in a cookie: a browser sends cookies to every port of a host, and so to other
 * users' servers.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
import { isIP } from 'node:net';
import type { Project } from '../project/project.ts';
import { ownerKey } from '../project/state.ts';
import { sha256 } from '../system/hash.ts';

/** Each port has its own, since a browser hands it to whatever program serves that port later. */
export function tokenFor(project: Project, port: number): string {
  return createHmac('sha256', ownerKey(project)).update(`dashboard ${port}`).digest('base64url');
}

/** A browser does not send the fragment, so the token is in no proxy's log. */
export const ownerLink = (page: string, token: string): string => `${page}#token=${token}`;

export function hasToken(authorization = '', token: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(authorization)), Buffer.from(sha256(`Bearer ${token}`)));
}

/**
 * The owner's browser also sends the requests of other sites' pages. `Host` shows a site whose name was pointed at this
 * server. A link is let through, since the page that has it cannot read the reply.
 *
 * @param names the host names under which it is served. A proxy may or may not pass on that of `publicUrl`.
 */
export function isFromAnotherSite({ method, headers }: Request, names: string[], publicUrl?: string): boolean {
  const own = `http://${headers.get('host')}`;
  if (!URL.canParse(own)) return true;
  const [{ hostname, origin }, proxy] = [new URL(own), publicUrl === undefined ? undefined : new URL(publicUrl)];
  if (!isIP(hostname.replace(/^\[|\]$/g, '')) && ![...names, proxy?.hostname].includes(hostname)) return true;
  if (![null, origin, proxy?.origin].includes(headers.get('origin'))) return true;
  const isLink = method === 'GET' && headers.get('sec-fetch-dest') === 'document';
  return !isLink && ![null, 'none', 'same-origin'].includes(headers.get('sec-fetch-site'));
}
