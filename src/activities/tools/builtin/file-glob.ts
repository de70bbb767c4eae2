import { statSync } from 'node:fs';
import { z } from 'zod';
import { defineTool } from '../define.ts';
import { findFiles, includeIgnored } from '../files/find.ts';
import { pathArgument } from '../files/locate.ts';

export const fileGlob = defineTool({
  name: 'file__glob',
  aliases: ['glob_files'],
  description:
    'Finds files by a pattern such as src/**/*.ts, and gives their paths in order. `skipped` lists what cannot be ' +
    'opened, and `ignored` counts the folders that .gitignore kept ** out of.',
  input: z.strictObject({
    pattern: z.string().min(1).max(1000),
    path: pathArgument.default('.').describe('The folder that the pattern starts from'),
    newest_first: z.boolean().default(false).describe('Order by the time of the last change, not by name'),
    include_ignored: includeIgnored,
  }),
  readOnly: true,
  access: () => 'listing',
  free: true,
  async run({ pattern, path, newest_first, include_ignored }, call) {
    const search = include_ignored ? {} : ({ ignore: 'folders' } as const);
    const { files, skipped, ignored } = await findFiles(path, pattern, search, call);
    const changed = (file: string) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    const matches = files
      .map((file) => ({ name: file.name, time: newest_first ? changed(file.path) : 0 }))
      .sort((a, b) => b.time - a.time)
      .map(({ name }) => name);
    return { matches, count: matches.length, skipped, ignored };
  },
});
