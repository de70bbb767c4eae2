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
  }),
  readOnly: true,
  free: true,
  async run({ pattern, path }, call) {
    const matches = (await findFiles(path, pattern, call)).map(({ name }) => name);
    return { matches, count: matches.length };
  },
});
