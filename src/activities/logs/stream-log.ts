/** The lines that are kept of one stream of a command: the first ones and the last ones, masked. */
import { clip } from '../../common/text.ts';
import { type Stream, shortenLine } from '../../protocol/logs.ts';
import type { LogMask } from '../secrets.ts';

const NEWLINE = 0x0a;
/** What a `LogChunk` takes as JSON, besides its lines. */
const CHUNK_BYTES = 80;
const LAST_LINE_CHARS = 200;
const LAST_LINE_SEARCH_BYTES = 64 * 1024;

export interface Line {
  stream: Stream;
  /** Its place in the stream, from 0. */
  number: number;
  text: string;
  /** Which read of the output found it. This is all that is known of the order between the two streams. */
  read: number;
  /** What it adds to a log as JSON. */
  bytes: number;
}

export class StreamLog {
  readonly head: Line[] = [];
  /** The latest lines that are not in the head. Once there is one, the head is full. */
  tail: Line[] = [];
  /** All that the command has written so far. */
  private output: Buffer = Buffer.alloc(0);
  /** Where the next line begins in `output`. */
  private offset = 0;
  private count = 0;
  private headBytes = 0;
  private tailBytes = 0;

  /** @param endBytes the limit for the head, and also for the tail. */
  constructor(
    private readonly stream: Stream,
    private readonly mask: LogMask,
    private readonly endBytes: number,
  ) {}

  /** Takes the lines that have been finished since the last call. Tells whether the output has grown. */
  read(output: Buffer, read: number): boolean {
    if (output.length === this.output.length) return false;
    this.output = output;
    const end = this.offset + output.subarray(this.offset).lastIndexOf(NEWLINE) + 1;
    while (this.offset < end && this.tail.length === 0) this.takeLine(read);
    if (end - this.offset > this.endBytes) this.skipTo(output.lastIndexOf(NEWLINE, end - this.endBytes) + 1);
    while (this.offset < end) this.takeLine(read);
    this.trimTail();
    return true;
  }

  /** Takes a last line that has no line break. `isCutOff`: the command was stopped, perhaps in the middle of a secret. */
  close(read: number, isCutOff: boolean): void {
    if (this.offset >= this.output.length) return;
    const text = this.output.toString('utf8', this.offset);
    this.offset = this.output.length;
    this.add(isCutOff ? this.mask.unfinished(text) : this.mask.lines(text), read);
    this.trimTail();
  }

  /** The last line that is not blank, finished or not. Empty if it is too long to mask at every heartbeat. */
  lastLine(): string {
    const from = Math.max(0, this.output.length - LAST_LINE_SEARCH_BYTES);
    const text = this.output.toString('utf8', from).trimEnd();
    const start = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
    return start === 0 && from > 0 ? '' : clip(this.mask.unfinished(text.slice(start)), LAST_LINE_CHARS);
  }

  private takeLine(read: number): void {
    const end = this.output.indexOf(NEWLINE, this.offset);
    this.add(this.mask.lines(this.output.toString('utf8', this.offset, end)), read);
    this.offset = end + 1;
  }

  /** A line is masked whole before it is shortened, so no cut falls inside a secret. */
  private add(masked: string, read: number): void {
    const text = shortenLine(masked);
    const startsChunk = (this.tail.at(-1) ?? this.head.at(-1))?.read !== read;
    const bytes = Buffer.byteLength(JSON.stringify(text)) + 1 + (startsChunk ? CHUNK_BYTES : 0);
    const line = { stream: this.stream, number: this.count++, text, read, bytes };
    const fitsHead = line.number === this.head.length && this.headBytes + bytes <= this.endBytes;
    if (fitsHead || line.number === 0) {
      this.head.push(line);
      this.headBytes += bytes;
    } else {
      this.tail.push(line);
      this.tailBytes += bytes;
    }
  }

  /** Lines that later ones would push out of the tail at once are only counted. */
  private skipTo(offset: number): void {
    if (offset <= this.offset) return;
    const { output } = this;
    let lines = 0;
    for (let at = this.offset; at < offset; at++) if (output[at] === NEWLINE) lines++;
    this.count += lines;
    this.offset = offset;
    this.tail = [];
    this.tailBytes = 0;
  }

  private trimTail(): void {
    let dropped = 0;
    while (this.tailBytes > this.endBytes && dropped < this.tail.length - 1) {
      this.tailBytes -= (this.tail[dropped++] as Line).bytes;
    }
    this.tail.splice(0, dropped);
  }
}
