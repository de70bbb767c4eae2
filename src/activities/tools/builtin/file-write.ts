import { existsSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import { STARS } from '../../../common/masks.ts';
import { decode, encodingOf } from '../../encodings.ts';
import { defineTool } from '../define.ts';
import { withFile, writeAtomically } from '../files/content.ts';
import { pathArgument, withPath } from '../files/locate.ts';

/** Empty unless there is a file that a step could have read. */
function textAt(path: string, maxBytes: number): string {
  const bytes = existsSync(path) && withFile(path, (fd, size) => size <= maxBytes && readFileSync(fd));
  return (bytes && decode(bytes, encodingOf(bytes))) || '';
}

export const fileWrite = defineTool({
  name: 'file__write',
  aliases: ['write_file'],
  description: 'Writes a text file, replacing what it held. Missing folders are made.',
  input: z.strictObject({ path: pathArgument, content: z.string() }),
  idempotent: true,
  run: ({ path, content: given }, call) =>
    withPath(path, call, 'write', (real) => {
      // Every mask has stars.
      const file = given.includes(STARS) ? textAt(real, call.maxBytes) : '';
      const content = call.masks.restore(given, { untrusted: call.untrusted, file });
      call.masks.checkNoStars(file, content);
      if (/\p{Surrogate}/u.test(content)) throw new Error('the text has half of a character, which UTF-8 cannot hold');
      writeAtomically(real, content);
      call.changed(real);
      return { path, bytes_written: Buffer.byteLength(content) };
    }),
});
