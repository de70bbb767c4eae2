import { existsSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import { findText, type Json } from '../../../common/json.ts';
import { STARS } from '../../../common/masks.ts';
import { FORMATS, type Format, formatOf } from '../../../dsl/formats.ts';
import { formatData } from '../../../system/formats/index.ts';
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
  description: 'Writes a text file, replacing what it held. Missing folders are made. Give `content` or `data`.',
  input: z
    .strictObject({
      path: pathArgument,
      content: z.string().optional(),
      data: z.unknown().optional().describe('A value to write in `format`. A CSV takes a list of maps'),
      format: z.enum(FORMATS).optional().describe("By default, that of the path's extension"),
    })
    .refine(({ content, data }) => (content === undefined) !== (data === undefined), 'give either content or data')
    .refine(({ format, data }) => format === undefined || data !== undefined, 'format goes with data, not with content')
    .refine(
      ({ path, data, format = formatOf(path) }) => data === undefined || format !== undefined,
      `the path's extension names no format, so give format: ${FORMATS.join(', ')}`,
    ),
  needsOneOf: ['content', 'data'],
  idempotent: true,
  run: ({ path, content: text, data, format = formatOf(path) }, call) =>
    withPath(path, call, 'write', (real) => {
      const given = (text ?? data) as Json;
      // Every mask has stars.
      const file = findText(given, (each) => each.includes(STARS) || undefined) ? textAt(real, call.maxBytes) : '';
      const whole = call.masks.restore(given, { untrusted: call.untrusted, file });
      const content = text === undefined ? formatData(whole, format as Format, path) : (whole as string);
      call.masks.checkNoStars(file, content);
      if (/\p{Surrogate}/u.test(content)) throw new Error('the text has half of a character, which UTF-8 cannot hold');
      writeAtomically(real, content);
      call.changed(real);
      return { path, bytes_written: Buffer.byteLength(content) };
    }),
});
