import { render, type Text } from '../../render/text.ts';

// A closed pipe is not an error here. `write` reports it to the caller that cares.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

/** Resolves once all of the text, and all before it, has left this process; or with the reason why it cannot. */
export function write(stream: NodeJS.WriteStream, text: Text): Promise<NodeJS.ErrnoException | undefined> {
  return new Promise((resolve) => stream.write(render(text, stream), (error) => resolve(error ?? undefined)));
}

/** Prints a line of progress, or a warning, on stderr. */
export function say(text: Text): void {
  void write(process.stderr, [text, '\n']);
}

/** Whether the stream can be redrawn in place. */
export const isTerminal = (stream: NodeJS.WriteStream): boolean => stream.isTTY && process.env.TERM !== 'dumb';
