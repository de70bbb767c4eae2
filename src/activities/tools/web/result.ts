/** What a step gets from a response, beyond its text. */
import LinkHeader from 'http-link-header';
import { QanatError } from '../../../common/errors.ts';
import type { Json, JsonMap } from '../../../common/json.ts';
import { unreadable } from '../../../common/masks.ts';
import { parseJson } from '../../../common/parse-json.ts';
import { sizeOf } from '../../../common/size.ts';
import type { WebResponse } from './request.ts';

const JSON_TYPE = /^[\w.-]+\/([\w.-]+\+)?json\s*(;|$)/i;

export function stepResult(response: WebResponse, maxBytes: number): JsonMap {
  // A cookie is a credential that nobody asked for, and a result is kept in the history.
  const { 'set-cookie': _, ...headers } = response.headers;
  const result = { ...response, headers, next: nextOf(response) };
  const data = JSON_TYPE.test(response.content_type) ? dataOf(response) : undefined;
  // The request has had its effect, so a body that gives no `data` fails only a step that reads that.
  return data === undefined || sizeOf({ ...result, data }) > maxBytes ? result : { ...result, data };
}

function dataOf({ content }: WebResponse): Json | undefined {
  try {
    return parseJson(content);
  } catch (error) {
    if (!(error instanceof QanatError)) throw error;
    return undefined;
  }
}

/** The whole URL of the next page, or null on the last. A header that cannot be read must not pass for the last. */
function nextOf({ url, headers: { link = '' } }: WebResponse): string | null {
  if (!/next/i.test(link)) return null;
  try {
    const [next] = LinkHeader.parse(link).rel('next');
    return next ? new URL(next.uri, url).href : null;
  } catch {
    return unreadable('The Link header of a response is not valid. Read the next page from `headers.link`.');
  }
}
