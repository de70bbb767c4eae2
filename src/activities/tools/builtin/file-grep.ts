import { readFileSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { ignoreErrno } from '../../../system/files.ts';
import { decode, encodingOf, withoutMark } from '../../encodings.ts';
import { defineTool, type ToolCall } from '../define.ts';
import { encodingArgument, withFile } from '../files/content.ts';
import { findFiles, includeIgnored, type Matches } from '../files/find.ts';
import { pathArgument, withPath } from '../files/locate.ts';
import { matchingIndexes } from '../files/matcher.ts';

const BATCH_LINES = 20_000;

type File = Matches['files'][number];
type Line = { path: string; line_number: number; content: string };

/** Undefined for a file that is binary, too large, in another encoding, or closed to this user. */
function textOf(path: string, encoding: string | undefined, call: ToolCall): string | undefined {
  const bytes = ignoreErrno(['EACCES', 'ENOENT'], () =>
    withFile(path, (fd, size) => (size > call.maxBytes ? undefined : readFileSync(fd))),
  );
  const text = bytes && decode(bytes, encodingOf(bytes, encoding));
  return text === undefined || text.includes('\0') ? undefined : withoutMark(text);
}

/** A file that links also lead to is searched once, under its own name if that is among them. */
function distinct(files: File[], { cwd }: ToolCall): File[] {
  const chosen = new Map<string, File>();
  for (const file of files)
    if (!chosen.has(file.path) || resolve(cwd, file.name) === file.path) chosen.set(file.path, file);
  return files.filter((file) => chosen.get(file.path) === file);
}

/** The lines of the files, in batches. A file that cannot be read as text is added to `skipped`. */
function* batchesOf(files: File[], read: (path: string) => string | undefined, skipped: string[]): Generator<Line[]> {
  let batch: Line[] = [];
  for (const { name, path } of files) {
    const text = read(path);
    if (text === undefined) {
      skipped.push(name);
      continue;
    }
    const lines = text.split(/\r?\n/);
    if (lines.at(-1) === '') lines.pop();
    for (const [index, content] of lines.entries())
      if (batch.push({ path: name, line_number: index + 1, content }) === BATCH_LINES) {
        yield batch;
        batch = [];
      }
  }
  yield batch;
}

/** Unicode mode gives `\p{L}` and whole characters, but refuses needless escapes such as `\-` that people do write. */
function compile(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, `${flags}u`);
  } catch {
    return new RegExp(pattern, flags);
  }
}

export const fileGrep = defineTool({
  name: 'file__grep',
  aliases: ['grep_files'],
  description:
    'Finds the lines that match a JavaScript regular expression. `truncated` says that there are more than ' +
    'max_results, `skipped` lists files that are binary, too large or not in `encoding`, and `ignored` counts ' +
    'what .gitignore left out.',
  input: z.strictObject({
    pattern: z.string().min(1).max(10_000),
    path: pathArgument.default('.').describe('A file, or a folder to search through'),
    glob: z.string().min(1).max(1000).default('*').describe('Only these files, such as *.ts or src/**/*.ts'),
    case_sensitive: z.boolean().default(true),
    max_results: z.int().min(1).default(1000),
    include_ignored: includeIgnored,
    encoding: encodingArgument,
  }),
  readOnly: true,
  access: () => 'listing',
  free: true,
  async run({ pattern, path, glob, case_sensitive, max_results, include_ignored, encoding }, call) {
    const expression = compile(pattern, case_sensitive ? '' : 'i');
    const file = withPath(path, call, 'read', (real) => (statSync(real).isDirectory() ? undefined : real));
    const anyDepth = glob.includes('/') ? glob : glob.replace(/^!?/, '$&**/');
    const { files, skipped, ignored }: Matches = file
      ? { files: [{ name: path, path: file }], skipped: [], ignored: 0 }
      : await findFiles(path, anyDepth, { dot: true, ignore: include_ignored ? undefined : 'all' }, call);
    const matches: Line[] = [];
    for (const batch of batchesOf(distinct(files, call), (each) => textOf(each, encoding, call), skipped)) {
      call.signal.throwIfAborted();
      const texts = batch.map(({ content }) => content);
      const indexes = new Set(await matchingIndexes(expression, texts, pattern));
      if (matches.push(...batch.filter((_, index) => indexes.has(index))) > max_results) break;
    }
    return { matches: matches.slice(0, max_results), truncated: matches.length > max_results, skipped, ignored };
  },
});
