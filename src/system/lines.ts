const NEWLINE = 0x0a;

/**
 * Gives a function that takes the chunks of a stream, and returns the lines that each has completed, rewritten. A line
 * over `maxBytes` is passed on unfinished, for its reader to refuse.
 */
export function lineRewriter(rewrite: (line: string) => string, maxBytes: number): (chunk: Buffer) => string {
  let pending: Buffer[] = [];
  let bytes = 0;
  return (chunk) => {
    bytes += chunk.length;
    const end = bytes > maxBytes ? chunk.length : chunk.lastIndexOf(NEWLINE) + 1;
    if (end === 0) {
      pending.push(chunk);
      return '';
    }
    const lines = Buffer.concat([...pending, chunk.subarray(0, end)]).toString();
    pending = [chunk.subarray(end)];
    bytes = chunk.length - end;
    return lines
      .split('\n')
      .map((line) => rewrite(line))
      .join('\n');
  };
}
