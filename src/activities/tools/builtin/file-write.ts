import { z } from 'zod';
import { defineTool } from '../define.ts';
import { writeAtomically } from '../files/content.ts';
import { pathArgument, withPath } from '../files/locate.ts';

export const fileWrite = defineTool({
  name: 'file__write',
  aliases: ['write_file'],
  description: 'Writes a text file, replacing what it held. Missing folders are made.',
  input: z.strictObject({ path: pathArgument, content: z.string() }),
  idempotent: true,
  run: ({ path, content }, call) =>
    withPath(path, call, 'write', (real) => {
      writeAtomically(real, content);
      call.changed(real);
      return { path, bytes_written: Buffer.byteLength(content) };
    }),
});
