/** Prints a call of a model from its heartbeats, and keeps its outcome from printing the same again. */
import { shown } from '../../common/masks.ts';
import type { LogWindow } from '../../protocol/logs.ts';
import { type ConversationEntry, formatConversation } from './conversation.ts';

/** A line that takes longer than this is printed in parts. */
const LINE_WAIT_MS = 1000;
const INDENT = '    ';

export class LiveTurn {
  private status?: string;
  private hasPrompt = false;
  /** The start of the reply. */
  private printed = '';
  private printedAt = Date.now();

  /** The text that a window adds, in pieces of whole lines. `isLast`: no other window will be read. */
  *follow({ prompt, status, model, text }: NonNullable<LogWindow['turn']>, isLast: boolean): Generator<string> {
    if (prompt !== undefined && !this.hasPrompt) yield formatConversation([{ role: 'prompt', text: prompt }]);
    this.hasPrompt ||= prompt !== undefined;
    if (status !== this.status) yield status;
    this.status = status;
    // The request was sent again.
    if (!text.startsWith(this.printed)) this.printed = '';

    const isSlow = Date.now() - this.printedAt >= LINE_WAIT_MS;
    const end = isLast ? text.length : Math.max(text.lastIndexOf('\n'), isSlow ? text.lastIndexOf(' ') : -1) + 1;
    if (text.slice(this.printed.length, end).trim() === '') return;
    yield* this.rest({ role: 'model', name: model, text: text.slice(0, end) });
    [this.printed, this.printedAt] = [text.slice(0, end), Date.now()];
  }

  /** An entry as text, without what has been printed of it. */
  *rest(entry: ConversationEntry): Generator<string> {
    const text = shown(entry.text);
    if (entry.role === 'prompt' && this.hasPrompt) return;
    if (entry.role !== 'model' || this.printed === '' || !text.startsWith(this.printed))
      yield formatConversation([entry]);
    else if (text.slice(this.printed.length).trim() !== '')
      yield INDENT + text.slice(this.printed.length).trimEnd().replaceAll('\n', `\n${INDENT}`);
  }
}
