import { readSync } from 'node:fs';
import { z } from 'zod';
import { defineTool } from '../define.ts';
import { decodeText, tooLarge, withFile } from '../files/content.ts';
import { pathArgument, withPath } from '../files/locate.ts';

const CHUNK_BYTES = 256 * 1024;
const NEWLINE = 10;

/** The byte at which a line starts, counting lines from the byte `from`; or `size`, if the file has fewer. */
function skipLines(fd: number, from: number, lines: number, size: number): number {
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size));
  let [position, left] = [from, lines];
  while (left > 0) {
    const chunk = buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, position));
    if (chunk.length === 0) return size;
    let used = 0;
    for (; left > 0 && chunk.includes(NEWLINE, used); left--) used = chunk.indexOf(NEWLINE, used) + 1;
    position += left > 0 ? chunk.length : used;
  }
  return position;
}

export const fileRead = defineTool({
  name: 'file__read',
  aliases: ['read_file'],
  description: 'Reads a text file, or some of its lines. `more` says whether lines follow those that were returned.',
  input: z.strictObject({
    path: pathArgument,
    offset: z.int().min(0).default(0).describe('How many lines to skip'),
    limit: z.int().min(1).optional().describe('How many lines to read at most'),
  }),
  readOnly: true,
  free: true,
  run: ({ path, offset, limit }, call) =>
    withPath(path, call, 'read', (real) =>
      withFile(real, (fd, size) => {
        const start = offset === 0 ? 0 : skipLines(fd, 0, offset, size);
        const end = limit === undefined ? size : skipLines(fd, start, limit, size);
        if (end - start > call.maxBytes) throw tooLarge(path, call.maxBytes, 'Read it in parts, with offset and limit');
        const bytes = Buffer.allocUnsafe(Math.max(0, end - start));
        const text = decodeText(bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start)));
        return { path, content: start === 0 ? text.replace(/^\uFEFF/, '') : text, more: end < size };
      }),
    ),
});
