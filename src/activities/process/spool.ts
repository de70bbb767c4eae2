/** A supervisor's folder, as any worker can read it: the output of its commands, and the mark that ends each. */
import * as fs from 'node:fs';
import { join } from 'node:path';
import type { CommandResult } from '../../protocol/effects.ts';
import { ignoreErrno } from '../../system/files.ts';
import { commandResult } from '../shell/streams.ts';
import type { Runner } from './runner.ts';

const FIFOS = ['o0', 'o1', 'e0', 'e1'];

/** With the command's number, so that no command can be given the output of another, even after a power cut. */
export function endMark({ id, number }: Pick<Runner, 'id' | 'number'>): string {
  return `qanat-end-${id.slice(id.indexOf('.') + 1)}${number === undefined ? '' : `-${number}`}:`;
}

/** Reads a spool as it grows. Each byte is read once, however often it is asked. */
export class Spool {
  private readonly stdout: Stream;
  private readonly stderr: Stream;

  constructor(dir: string, runner: Runner) {
    this.stdout = new Stream(`${dir}/stdout`, runner.stdout, endMark(runner));
    this.stderr = new Stream(`${dir}/stderr`, runner.stderr, endMark(runner));
  }

  /** Once the command has exited and all that it wrote before then has arrived. */
  result(): CommandResult | undefined {
    const [out, err] = [this.stdout.advance(), this.stderr.advance()];
    const [, code] = /^(\d+).*\n/.exec(out && err ? this.stdout.afterMark() : '') ?? [];
    return code === undefined ? undefined : commandResult(Number(code), this.output());
  }

  /** The larger of the two streams, up to its mark. */
  get bytes(): number {
    return Math.max(this.stdout.bytes, this.stderr.bytes);
  }

  /** What has been read of the command's output. */
  output(): { stdout: Buffer; stderr: Buffer } {
    return { stdout: this.stdout.content(), stderr: this.stderr.content() };
  }
}

class Stream {
  private buffer = Buffer.alloc(0);
  private length = 0;
  private markAt = -1;

  constructor(
    private readonly path: string,
    private readonly start: number,
    private readonly mark: string,
  ) {}

  get bytes(): number {
    return this.markAt < 0 ? this.length : this.markAt;
  }

  /** Reads what is new, and tells whether the mark has come. */
  advance(): boolean {
    const size = (fs.statSync(this.path, { throwIfNoEntry: false })?.size ?? 0) - this.start;
    const file = size > this.length ? ignoreErrno(['ENOENT'], () => fs.openSync(this.path, 'r')) : undefined;
    if (file !== undefined) {
      if (size > this.buffer.length) this.buffer = Buffer.concat([this.buffer], Math.max(size, 2 * this.buffer.length));
      const from = Math.max(0, this.length - this.mark.length);
      this.length += fs.readSync(file, this.buffer, this.length, size - this.length, this.start + this.length);
      fs.closeSync(file);
      if (this.markAt < 0) this.markAt = this.buffer.subarray(0, this.length).indexOf(this.mark, from);
    }
    return this.markAt >= 0;
  }

  content(): Buffer {
    return this.buffer.subarray(0, this.bytes);
  }

  afterMark(): string {
    const from = this.markAt + this.mark.length;
    return this.buffer.toString('utf8', from, Math.min(this.length, from + 200));
  }
}

/** The tag of the last command that a supervisor was to get. Format 1 had it only behind the end mark. */
export function lastTag(dir: string, id: string): string | undefined {
  if (fs.existsSync(`${dir}/tag`))
    return ignoreErrno(['ENOENT'], () => fs.readFileSync(`${dir}/tag`, 'utf8')) || undefined;
  const spool = ignoreErrno(['ENOENT'], () => fs.readFileSync(`${dir}/stdout`)) ?? Buffer.alloc(0);
  const at = spool.lastIndexOf(endMark({ id }));
  return at < 0 ? undefined : /:\d+ (\S+)\n/.exec(spool.toString('utf8', at, at + 200))?.[1];
}

/** Removes a supervisor's folder. Holding its FIFOs open meanwhile frees whatever is waiting to open one. */
export function removeSpool(dir: string): void {
  const held = FIFOS.map((name) => ignoreErrno(['ENOENT'], () => fs.openSync(join(dir, name), fs.constants.O_RDWR)));
  // A supervisor that is starting, or opening its next FIFOs, may make a file meanwhile. It makes only a few.
  while (ignoreErrno(['ENOTEMPTY'], () => fs.rmSync(dir, { recursive: true, force: true }) ?? true) === undefined);
  for (const fifo of held) if (fifo !== undefined) fs.closeSync(fifo);
}
