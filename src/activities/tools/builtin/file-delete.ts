import { lstatSync, unlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { z } from 'zod';
import { withOpened } from '../../sandbox/paths.ts';
import { defineTool } from '../define.ts';
import { pathArgument, withPath } from '../files/locate.ts';

export const fileDelete = defineTool({
  name: 'file__delete',
  aliases: ['delete_file'],
  description: 'Deletes one file. `deleted` is false if there was none.',
  input: z.strictObject({ path: pathArgument }),
  idempotent: true,
  run: ({ path }, call) =>
    withPath(path, call, 'delete', (real) => {
      if (!lstatSync(real, { throwIfNoEntry: false })) return { path, deleted: false };
      withOpened(dirname(real), (_fd, folder) => unlinkSync(join(folder, basename(real))));
      call.changed(real);
      return { path, deleted: true };
    }),
});
