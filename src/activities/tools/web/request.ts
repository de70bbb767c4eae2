import { getEncoding } from 'encoding-sniffer/sniffer';
import { fetch, Headers, type Response } from 'undici';
import { messageOf, QanatError } from '../../../common/errors.ts';
import { unreadable } from '../../../common/masks.ts';
import { clip } from '../../../common/text.ts';
import { codeOf } from '../../../system/files.ts';
import { decode, encodingOf, withoutMark } from '../../encodings.ts';
import type { ToolCall } from '../define.ts';
import { tooLarge } from '../files/content.ts';
import { dispatcherFor } from './dispatcher.ts';

type Parameter = string | number | boolean | null;

export interface WebRequest {
  url: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** Encoded and added to the URL, in place of its own parameters of these names. Null is left out. */
  query?: Record<string, Parameter | Parameter[]>;
  /** Of the reply, in place of the one that it names. */
  encoding?: string;
  /** The private hosts that it may reach. */
  allowed: readonly string[];
}

export type WebResponse = {
  url: string;
  status_code: number;
  content_type: string;
  content: string;
  headers: Record<string, string>;
};

const SNIFFED_BYTES = 64 * 1024;
const MARK_BYTES = 3;
const MAX_REDIRECTS = 10;
const REDIRECTS = [301, 302, 303, 307, 308];
/** Any other header may be a credential, such as X-Api-Key, and does not follow a redirect to another origin. */
const HARMLESS_HEADERS = ['accept', 'accept-language', 'content-type', 'idempotency-key', 'range', 'user-agent'];

function webUrl(text: string, base?: URL): URL {
  const url = URL.canParse(text, base?.href) ? new URL(text, base) : undefined;
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new QanatError('tool', `${text} is not an http or https URL.`);
}

/** The URL's other parameters stay as they are written, since a signature may cover them. */
function withQuery(url: URL, query: WebRequest['query'] = {}): URL {
  const given = Object.entries(query).filter(([, value]) => value !== null);
  if (given.length === 0) return url;
  const isKept = (pair: string) => pair !== '' && !given.some(([name]) => new URLSearchParams(pair).has(name));
  const added = given.flatMap(([name, values]) =>
    [values]
      .flat()
      .flatMap((value) => (value === null ? [] : `${encodeURIComponent(name)}=${encodeURIComponent(value)}`)),
  );
  url.search = [...url.search.slice(1).split('&').filter(isKept), ...added].join('&');
  return url;
}

async function readText(response: Response, url: URL, maxBytes: number, named?: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge(`The body of ${url.href}`, maxBytes, 'Download it with a command');
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  const type = response.headers.get('content-type') ?? '';
  const charset = /charset=["']?([\w:.-]+)/i.exec(type)?.[1];
  // Only a page names its charset in its own text. Any other text may merely quote such a tag.
  const maxSniffed = /html|xml|^$/i.test(type) ? SNIFFED_BYTES : MARK_BYTES;
  const sniffed = getEncoding(bytes, {
    transportLayerEncodingLabel: charset,
    defaultEncoding: 'utf-8',
    maxBytes: maxSniffed,
  });
  const text = decode(bytes, encodingOf(bytes, named ?? sniffed));
  if (!charset && (text === undefined ? bytes.includes(0) : text.includes('\0')))
    throw new QanatError('tool', `The body of ${url.href} is not text. Download it with a command.`);
  if (text !== undefined) return withoutMark(text);
  // The request has had its effect, so only a step that uses the body fails.
  return unreadable(
    `The body of ${clip(url.href, 200)} is not text in ${named ?? sniffed}. ` +
      'Give the step its `encoding`, or download it with a command.',
  );
}

/** Makes an HTTP request. Each redirect is a new connection, and each connection passes the guard. */
export async function request(first: WebRequest, call: ToolCall): Promise<WebResponse> {
  let { method = 'GET', body } = first;
  let url = withQuery(webUrl(first.url), first.query);
  const headers = new Headers({ 'user-agent': 'qanat' });
  for (const [name, value] of Object.entries(first.headers ?? {})) headers.set(name, value);

  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const dispatcher = await dispatcherFor(url, first.allowed, call);
    try {
      const response = await fetch(url, { method, headers, body, dispatcher, redirect: 'manual', signal: call.signal });
      const { status } = response;
      const location = response.headers.get('location');
      if (!location || !REDIRECTS.includes(status)) {
        const content = await readText(response, url, call.maxBytes, first.encoding);
        return {
          url: url.href,
          status_code: status,
          content_type: response.headers.get('content-type') ?? '',
          content,
          headers: Object.fromEntries(response.headers),
        };
      }
      const next = webUrl(location, url);
      if (next.origin !== url.origin)
        for (const name of [...headers.keys()]) if (!HARMLESS_HEADERS.includes(name)) headers.delete(name);
      if (status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST') {
        [method, body] = ['GET', undefined];
        headers.delete('content-type');
      }
      url = next;
    } catch (error) {
      const cause = (error as Error).cause ?? error;
      if (cause instanceof QanatError || call.signal.aborted) throw cause;
      const reason = messageOf(cause) || codeOf(cause);
      throw new QanatError('tool', `${method} ${url.href} failed: ${reason}`, {}, { cause });
    } finally {
      await dispatcher.destroy();
    }
  }
  throw new QanatError('tool', `${first.url} redirects more than ${MAX_REDIRECTS} times.`);
}
