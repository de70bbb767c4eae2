import { z } from 'zod';
import { QanatError } from '../../../common/errors.ts';
import { readSecret } from '../../secrets.ts';
import type { ToolCall } from '../define.ts';
import { fetchOk } from './fetch.ts';

type SearchResult = { title: string; url: string; snippet: string };

const BRAVE_URL = 'https://api.search.brave.com/res/v1/web/search';
const BRAVE_MAX_COUNT = 20;

const text = z.string().nullish();
const hits = z.array(z.object({ title: text, url: z.string(), content: text, description: text }));
const REPLIES = {
  searxng: z.object({ results: hits }).transform(({ results }) => results),
  brave: z.object({ web: z.object({ results: hits }).optional() }).transform(({ web }) => web?.results ?? []),
};

/** Asks the backend that qanat.yaml names. The operator chose its address, so it may be a private one. */
export async function search(query: string, limit: number, call: ToolCall): Promise<SearchResult[]> {
  const backend = call.settings.config.web.search;
  if (!backend)
    throw new QanatError(
      'setup',
      'No search backend is set. In qanat.yaml, set web.search to {backend: searxng, url: URL} or {backend: brave}.',
    );
  const url = new URL(backend.url ?? BRAVE_URL);
  const headers: Record<string, string> = { accept: 'application/json' };
  url.searchParams.set('q', query);
  if (backend.backend === 'brave') {
    url.searchParams.set('count', String(Math.min(limit, BRAVE_MAX_COUNT)));
    url.searchParams.set('text_decorations', 'false');
    headers['x-subscription-token'] = readSecret(call.settings, backend.api_key_env);
  } else {
    url.pathname = url.pathname.replace(/(\/search)?\/?$/, '/search');
    url.searchParams.set('format', 'json');
  }
  const { content } = await fetchOk({ url: url.href, headers, allowed: [url.host] }, call);
  try {
    return REPLIES[backend.backend]
      .parse(JSON.parse(content))
      .slice(0, limit)
      .map((hit) => ({ title: hit.title ?? '', url: hit.url, snippet: hit.content ?? hit.description ?? '' }));
  } catch {
    throw new QanatError(
      'tool',
      `${url.origin} did not answer as ${backend.backend} does. Check web.search in qanat.yaml.`,
    );
  }
}
