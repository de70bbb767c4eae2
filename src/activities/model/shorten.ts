import type { Message } from '../../protocol/model.ts';
import { jsonBytes } from '../../system/hash.ts';

/** So much of a result always stays, so that the model can tell what it was. */
const KEPT_CHARS = 200;

const notice = (cut: number) =>
  `\n[This result was shortened by ${cut} characters to fit the context window. Ask for a smaller part if you need it.]`;

/** Cuts tool results, oldest first, until the messages take `maxBytes` or there is nothing left to cut. */
export function shorten(messages: Message[], maxBytes: number): Message[] {
  let excess = jsonBytes(messages) - maxBytes;
  return messages.map((message) => {
    if (excess <= 0 || message.role !== 'tool') return message;
    const { text } = message;
    const bytes = jsonBytes(text);
    const share = (bytes - excess - jsonBytes(notice(text.length))) / bytes;
    const head = text.slice(0, Math.max(KEPT_CHARS, Math.floor(text.length * share))).replace(/[\ud800-\udbff]$/, '');
    const shortened = head + notice(text.length - head.length);
    if (shortened.length >= text.length) return message;
    excess -= bytes - jsonBytes(shortened);
    return { ...message, text: shortened };
  });
}
