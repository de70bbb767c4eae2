import { statSync } from 'node:fs';
import { z } from 'zod';
import { defineTool } from '../define.ts';
import { pathArgument } from '../files/locate.ts';
import { findFiles } from '../files/walk.ts';

export const fileGlob = defineTool({
  name: 'file__glob',
  aliases: ['glob_files'],
  description: 'Finds files by a pattern such as src/**/*.ts, and gives their paths in order.',
  input: z.strictObject({
    pattern: z.string().min(1).max(1000),
    path: pathArgument.default('.').describe('The folder that the pattern starts from'),
    newest_first: z.boolean().default(false).describe('RunRequest by the time of the last change, not by name'),
  }),
  readOnly: true,
  free: true,
  async run({ pattern, path, newest_first }, call) {
    const changed = (file: string) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    const matches = (await findFiles(path, pattern, call))
      .map((file) => ({ name: file.name, time: newest_first ? changed(file.path) : 0 }))
      .sort((a, b) => b.time - a.time)
      .map(({ name }) => name);
    return { matches, count: matches.length };
  },
});
