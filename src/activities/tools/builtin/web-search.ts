import { z } from 'zod';
import { defineTool } from '../define.ts';
import { search } from '../web/search.ts';

export const webSearch = defineTool({
  name: 'web__search',
  aliases: ['web_search'],
  description: 'Searches the web, and gives the title, URL and a snippet of each result.',
  input: z.strictObject({ query: z.string().min(1), limit: z.int().min(1).default(10) }),
  readOnly: true,
  run: async ({ query, limit }, call) => ({ results: await search(query, limit, call) }),
});
