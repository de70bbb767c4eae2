import { isUtf8 } from 'node:buffer';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { withOpened } from '../../sandbox/paths.ts';
import { defineTool } from '../define.ts';
import { pathArgument, visibleWithin, withPath } from '../files/locate.ts';
import { linkTarget, RAW_ENTRIES, type RawEntry } from '../files/walk.ts';

export const fileList = defineTool({
  name: 'file__list',
  aliases: ['list_directory'],
  description: 'Lists the names in a folder. `folders` holds those of the entries that are folders.',
  input: z.strictObject({ path: pathArgument.default('.') }),
  readOnly: true,
  access: () => 'listing',
  free: true,
  run: ({ path }, call) =>
    withPath(path, call, 'read', (real) => {
      const isVisible = visibleWithin(call);
      const placeOf = ({ name }: RawEntry) => join(real, name.toString());
      const all = withOpened(real, (_fd, folder) => readdirSync(folder, RAW_ENTRIES) as RawEntry[]);
      const visible = all.filter((entry) => isVisible(placeOf(entry)));
      const entries = visible.filter(({ name }) => isUtf8(name));
      const isFolder = (entry: RawEntry) => {
        const link = entry.isSymbolicLink() ? linkTarget(placeOf(entry)) : undefined;
        return link ? link.stats.isDirectory() && isVisible(link.path) : entry.isDirectory();
      };
      const names = (some: RawEntry[]) => some.map(({ name }) => name.toString()).sort();
      const skipped = names(visible.filter(({ name }) => !isUtf8(name)));
      return { path, entries: names(entries), folders: names(entries.filter(isFolder)), skipped };
    }),
});
