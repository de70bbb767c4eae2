/** Requests to the dashboard's server. */
import type { Fault } from '../../common/errors.ts';

const TOKEN = 'qanat-token';

export class RequestError extends Error {
  /** @param status 0 if the server could not be reached. */
  constructor(
    readonly status: number,
    readonly fault: Fault,
  ) {
    super(fault.message);
  }

  /** It may pass by itself. */
  get isOutage(): boolean {
    return this.status === 0 || this.status >= 500;
  }
}

/** Keeps the token of the owner's link for later visits, and takes it out of the address. Says whether there was one. */
export function takeToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token === null) return false;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, '', location.pathname + location.search);
  return true;
}

export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const token = path.startsWith('/api/') && localStorage.getItem(TOKEN);
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  const unreachable: Fault = { kind: 'setup', message: 'Qanat cannot be reached.' };
  const response = await fetch(path, { ...init, headers }).catch(() => {
    throw new RequestError(0, unreachable);
  });
  if (response.ok) return response;
  const { error = unreachable } = await response.json().catch(() => ({}));
  throw new RequestError(response.status, error);
}

export async function post<T>(path: string, body: object = {}): Promise<T> {
  return (await send(path, { method: 'POST', body: JSON.stringify(body) })).json();
}

type Query = Record<string, string | number | boolean | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length > 0 ? `${path}?${new URLSearchParams(given.map(([key, value]) => [key, String(value)]))}` : path;
}

/** Each page's data is at the same path under /api. */
export const runPath = (id: string): string => `/runs/${encodeURIComponent(id)}`;
export const pipelinePath = (name: string): string => `/pipelines/${encodeURIComponent(name)}`;
