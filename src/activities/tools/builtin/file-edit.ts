import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { defineTool } from '../define.ts';
import { decodeText, tooLarge, withFile, writeAtomically } from '../files/content.ts';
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
  }),
  run: ({ path, old_string, new_string, replace_all }, call) =>
    withPath(path, call, 'write', (real) => {
      const text = withFile(real, (fd, size) => {
        if (size > call.maxBytes) throw tooLarge(path, call.maxBytes, 'Edit it with a command');
        return decodeText(readFileSync(fd));
      });
      // A file whose lines all end in CRLF stays that way, whichever ending the arguments use.
      const crlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
      const fit = (piece: string) => (crlf ? piece.replace(/\r?\n/g, '\r\n') : piece);
      const kept = text.split(fit(old_string));
      const replacements = kept.length - 1;
      if (replacements === 0) throw new Error('old_string does not occur in it');
      if (replacements > 1 && !replace_all)
        throw new Error(`old_string occurs ${replacements} times. Give more of the text around it, or set replace_all`);
      writeAtomically(real, kept.join(fit(new_string)));
      call.changed(real);
      return { path, replacements };
    }),
});
