import { readFileSync, readSync } from 'node:fs';
import { z } from 'zod';
import { messageOf, QanatError } from '../../../common/errors.ts';
import { formatBytes } from '../../../common/limits.ts';
import { withRows } from '../../../common/table.ts';
import { FORMATS } from '../../../dsl/formats.ts';
import type { ImageBlock } from '../../../protocol/images.ts';
import { parseAside } from '../../../system/formats/thread.ts';
import { encodingOf, withoutMark } from '../../encodings.ts';
import { mediaTypeOf, SIGNATURE_BYTES } from '../../media-types.ts';
import { defineTool, type ToolCall } from '../define.ts';
import { decodeFile, encodingArgument, tooLarge, withFile } from '../files/content.ts';
import { pathArgument, withPath } from '../files/locate.ts';

const CHUNK_BYTES = 256 * 1024;
const IMAGE_BYTES = 5 * 1024 * 1024;
const NEWLINES: Record<string, Buffer> = { 'utf-16le': Buffer.of(10, 0), 'utf-16be': Buffer.of(0, 10) };

/** The byte at which a line starts, counting lines from the byte `from`; or `size`, if the file has fewer. */
function skipLines(fd: number, from: number, lines: number, size: number, encoding: string): number {
  const newline = NEWLINES[encoding] ?? Buffer.of(10);
  const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size));
  let [position, left] = [from, lines];
  while (left > 0) {
    const chunk = buffer.subarray(0, readSync(fd, buffer, 0, buffer.length, position));
    if (chunk.length === 0) return size;
    let used = 0;
    for (let at = chunk.indexOf(newline); left > 0 && at >= 0; at = chunk.indexOf(newline, at + 1)) {
      // In UTF-16, these bytes can also be the halves of two other characters.
      if (at % newline.length > 0) continue;
      used = at + newline.length;
      left--;
    }
    position += left > 0 ? chunk.length : used;
  }
  return position;
}

/** Too large an image is an error that the model can work around. The limit on a value would end the run. */
function readImage(fd: number, size: number, mimeType: string, call: ToolCall): ImageBlock {
  const most = Math.min(IMAGE_BYTES, call.maxBytes / 2);
  if (size > most) throw new Error(`it has ${formatBytes(size)}, and the limit for an image is ${formatBytes(most)}`);
  const bytes = readFileSync(fd);
  if (call.masks.areIn(bytes)) throw new Error('it holds the value of a secret');
  return { type: 'image', mimeType, data: bytes.toString('base64') };
}

export const fileRead = defineTool({
  name: 'file__read',
  aliases: ['read_file'],
  description:
    'Reads a text file or some of its lines, or shows you an image. `more` says whether lines follow those that were returned. With `parse`, the result has `data` in place of `content`.',
  input: z
    .strictObject({
      path: pathArgument,
      offset: z.int().min(0).default(0).describe('How many lines to skip'),
      limit: z.int().min(1).optional().describe('How many lines to read at most'),
      encoding: encodingArgument,
      parse: z.enum(FORMATS).optional().describe('A CSV becomes a list of maps by its header'),
    })
    .refine(
      ({ parse = 'jsonl', offset, limit }) => parse === 'jsonl' || (offset === 0 && limit === undefined),
      'only jsonl can be parsed in parts, with offset and limit',
    ),
  readOnly: true,
  access: () => 'file',
  free: true,
  returnsJson: true,
  async run({ path, offset, limit, encoding: named, parse }, call) {
    const advice =
      (parse ?? 'jsonl') === 'jsonl' ? 'Read it in parts, with offset and limit' : 'Split it with a command';
    const read = withPath(path, call, 'read', (real) =>
      withFile(real, (fd, size) => {
        const head = Buffer.alloc(SIGNATURE_BYTES);
        readSync(fd, head, 0, head.length, 0);
        const mimeType = call.byModel ? mediaTypeOf(head) : undefined;
        if (mimeType?.startsWith('image/')) return { image: readImage(fd, size, mimeType, call) };
        const encoding = encodingOf(head, named);
        const start = offset === 0 ? 0 : skipLines(fd, 0, offset, size, encoding);
        const end = limit === undefined ? size : skipLines(fd, start, limit, size, encoding);
        if (end - start > call.maxBytes) throw tooLarge(path, call.maxBytes, advice);
        const bytes = Buffer.allocUnsafe(Math.max(0, end - start));
        const text = decodeFile(bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, start)), encoding);
        return { content: start === 0 ? withoutMark(text) : text, more: end < size };
      }),
    );
    if (parse === undefined || read.content === undefined) return { path, ...read };
    const reading = { maxBytes: call.maxBytes, skippedLines: offset, secrets: call.secrets() };
    const parsed = await parseAside(call.signal, read.content, parse, reading).catch((error: unknown) => {
      if (error instanceof QanatError || call.signal.aborted) throw error;
      throw new QanatError('tool', `Cannot read ${path}: ${messageOf(error)}.`);
    });
    const result = { path, ...parsed, more: read.more };
    return call.byModel ? withRows(result) : result;
  },
});
