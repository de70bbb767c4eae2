/** What a model is shown of its tools' results. The history keeps them whole. */
import type { Json } from '../../common/json.ts';
import { clipMiddle, plural } from '../../common/text.ts';
import { isImageBlock } from '../../protocol/images.ts';
import type { Message, ToolMessage } from '../../protocol/model.ts';
import { jsonBytes } from '../../system/hash.ts';
import { mediaTypeOf, SIGNATURE_BYTES } from '../media-types.ts';
import { type Media, mediaProblem } from './media.ts';
import type { Model } from './resolve.ts';

/** About 25,000 tokens. */
const RESULT_CHARS = 100_000;
/** So much of a result always stays, so that the model can tell what it was. */
const KEPT_CHARS = 200;

/** Takes the images out of a result, and bounds the rest. With `showsImages` false, they are only mentioned. */
export function shownResult(message: ToolMessage, model: Model, showsImages: boolean): [ToolMessage, Media[]] {
  const images: Media[] = [];
  const replace = (_key: string, value: Json): Json => {
    if (!isImageBlock(value)) return value;
    const mediaType = mediaTypeOf(Buffer.from(value.data.slice(0, 2 * SIGNATURE_BYTES), 'base64'));
    if (!showsImages || !mediaType?.startsWith('image/') || /[^\w+/=-]/.test(value.data))
      return `[${value.mimeType}, which cannot be shown]`;
    const image = { name: 'The image', mediaType, data: value.data };
    return `[${mediaProblem([image], model) ?? `image ${images.push(image)}, which follows`}]`;
  };

  let { text } = message;
  try {
    if (text.includes('"mimeType"')) text = JSON.stringify(JSON.parse(text, replace));
  } catch {
    // It is not JSON, so it has no images.
  }
  if (text.length > RESULT_CHARS) {
    const size = plural(text.length, 'character');
    text = `${clipMiddle(text, RESULT_CHARS)}\n[This result has ${size}, so its middle was left out. Ask for a smaller part if you need it.]`;
  }
  return [text === message.text ? message : { ...message, text }, images];
}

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
