import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { withOpened } from '../../sandbox/paths.ts';
import { defineTool } from '../define.ts';
import { pathArgument, visibleWithin, withPath } from '../files/locate.ts';

export const fileList = defineTool({
  name: 'file__list',
  aliases: ['list_directory'],
  description: 'Lists the names in a folder. `folders` holds those of the entries that are folders.',
  input: z.strictObject({ path: pathArgument.default('.') }),
  readOnly: true,
  free: true,
  run: ({ path }, call) =>
    withPath(path, call, 'read', (real) => {
      const isVisible = visibleWithin(call);
      const entries = withOpened(real, (_fd, folder) => readdirSync(folder, { withFileTypes: true })).filter(
        ({ name }) => isVisible(join(real, name)),
      );
      const names = (some: typeof entries) => some.map(({ name }) => name).sort();
      return { path, entries: names(entries), folders: names(entries.filter((entry) => entry.isDirectory())) };
    }),
});
