import { z } from 'zod';
import { messageOf } from '../../../common/errors.ts';
import { checkReadable } from '../../../common/masks.ts';
import { defineTool, type ToolCall } from '../define.ts';
import { fetchOk } from '../web/fetch.ts';
import { search } from '../web/search.ts';

async function readPage(url: string, maxCharacters: number, call: ToolCall) {
  try {
    const page = await fetchOk({ url, allowed: call.settings.config.web.allow_private }, call);
    checkReadable(page.content);
    const text = page.content_type.includes('html')
      ? (await import('html-to-text')).convert(page.content, {
          wordwrap: false,
          limits: { maxDepth: 500, maxInputLength: page.content.length },
          selectors: [
            { selector: 'a', options: { ignoreHref: true } },
            ...['img', 'nav', 'footer'].map((selector) => ({ selector, format: 'skip' })),
          ],
        })
      : page.content;
    return { content: call.masks.cut(text, maxCharacters), truncated: text.length > maxCharacters };
  } catch (error) {
    call.signal.throwIfAborted();
    return { content: null, error: messageOf(error) };
  }
}

export const deepSearch = defineTool({
  name: 'web__deep_search',
  aliases: ['deep_search'],
  description:
    'Searches the web and reads each result. A page that cannot be read has an `error`, and one that is longer ' +
    'than max_chars is marked `truncated`.',
  input: z.strictObject({
    query: z.string().min(1),
    limit: z.int().min(1).max(20).default(5),
    max_chars: z.int().min(1).default(20_000).describe('For each page'),
  }),
  readOnly: true,
  async run({ query, limit, max_chars }, call) {
    const found = await search(query, limit, call);
    const read = found.map(async (result) => ({ ...result, ...(await readPage(result.url, max_chars, call)) }));
    return { results: await Promise.all(read) };
  },
});
