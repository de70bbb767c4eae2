/**
 * Who may use the dashboard. It can start commands, so only its owner may.
 *
 * The token travels in a header and never in a cookie: a browser sends cookies to every port of a host, and so to other
 * users' servers.
 */
import { createHmac, timingSafeEqual } from 'node:crypto';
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
