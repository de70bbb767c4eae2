import { readFileSync, statSync } from 'node:fs';
import { z } from 'zod';
import { defineTool, type ToolCall } from '../define.ts';
import { withFile } from '../files/content.ts';
import { pathArgument, withPath } from '../files/locate.ts';
import { matchingIndexes } from '../files/matcher.ts';
import { type Found, findFiles } from '../files/walk.ts';

const BATCH_LINES = 20_000;

type Line = { path: string; line_number: number; content: string };

/** The lines of the files, in batches. A file that is binary or too large is added to `skipped`. */
function* batchesOf(files: Found[], call: ToolCall, skipped: string[]): Generator<Line[]> {
  let batch: Line[] = [];
  for (const { name, path } of files) {
    const bytes = withFile(path, (fd, size) => (size > call.maxBytes ? undefined : readFileSync(fd)));
    if (!bytes || bytes.includes(0)) {
      skipped.push(name);
      continue;
    }
    const lines = new TextDecoder().decode(bytes).split(/\r?\n/);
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
    'max_results, and `skipped` lists files that are binary or too large.',
  input: z.strictObject({
    pattern: z.string().min(1).max(10_000),
    path: pathArgument.default('.').describe('A file, or a folder to search through'),
    glob: z.string().min(1).max(1000).default('*').describe('Only these files, such as *.ts or src/**/*.ts'),
    case_sensitive: z.boolean().default(true),
    max_results: z.int().min(1).default(1000),
  }),
  readOnly: true,
  free: true,
  async run({ pattern, path, glob, case_sensitive, max_results }, call) {
    const expression = compile(pattern, case_sensitive ? '' : 'i');
    const file = withPath(path, call, 'read', (real) => (statSync(real).isDirectory() ? undefined : real));
    const anyDepth = glob.includes('/') ? glob : glob.replace(/^!?/, '$&**/');
    const files = file ? [{ name: path, path: file }] : await findFiles(path, anyDepth, call, true);
    const matches: Line[] = [];
    const skipped: string[] = [];
    for (const batch of batchesOf(files, call, skipped)) {
      call.signal.throwIfAborted();
      const texts = batch.map(({ content }) => content);
      const indexes = new Set(await matchingIndexes(expression, texts, pattern));
      if (matches.push(...batch.filter((_, index) => indexes.has(index))) > max_results) break;
    }
    return { matches: matches.slice(0, max_results), truncated: matches.length > max_results, skipped };
  },
});
