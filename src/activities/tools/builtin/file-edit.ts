import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { decode, encodingOf } from '../../encodings.ts';
import { defineTool } from '../define.ts';
import { decodeFile, encodingArgument, tooLarge, withFile, writeAtomically } from '../files/content.ts';
import { pathArgument, withPath } from '../files/locate.ts';

export const fileEdit = defineTool({
  name: 'file__edit',
  aliases: ['edit_file'],
  description: 'Replaces exact text in a file. The text must occur once, unless replace_all is true.',
  input: z.strictObject({
    path: pathArgument,
    old_string: z.string().min(1),
    new_string: z.string(),
    replace_all: z.boolean().default(false),
    encoding: encodingArgument,
  }),
  async run({ path, old_string, new_string, replace_all, encoding: named }, call) {
    const iconv = (await import('iconv-lite')).default;
    return withPath(path, call, 'write', (real) => {
      const bytes = withFile(real, (fd, size) => {
        if (size > call.maxBytes) throw tooLarge(path, call.maxBytes, 'Edit it with a command');
        return readFileSync(fd);
      });
      const encoding = encodingOf(bytes, named);
      const text = decodeFile(bytes, encoding);
      const to = { untrusted: call.untrusted, file: text };
      // A file whose lines all end in CRLF stays that way, whichever ending the arguments use.
      const crlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
      const fit = (piece: string) => (crlf ? piece.replace(/\r?\n/g, '\r\n') : piece);
      const kept = text.split(fit(call.masks.restore(old_string, to)));
      const replacements = kept.length - 1;
      if (replacements === 0) throw new Error('old_string does not occur in it');
      if (replacements > 1 && !replace_all)
        throw new Error(`old_string occurs ${replacements} times. Give more of the text around it, or set replace_all`);
      const edited = kept.join(fit(call.masks.restore(new_string, to)));
      call.masks.checkNoStars(text, edited);
      const content = iconv.encode(edited, encoding);
      if (decode(content, encoding) !== edited || !iconv.encode(text, encoding).equals(bytes))
        throw new Error(`its encoding, ${encoding}, cannot hold the new text unchanged`);
      writeAtomically(real, content);
      call.changed(real);
      return { path, replacements };
    });
  },
});
