/** Images in the result of a tool. A model is shown them as images, wherever in the result they are. */
import { isMap, type Json } from '../common/json.ts';

/** It is the image block of MCP, so a server's blocks need no conversion. `data` is in base64. */
export type ImageBlock = { type: 'image'; mimeType: string; data: string };

export function isImageBlock(value: Json): value is ImageBlock {
  return isMap(value) && value.type === 'image' && typeof value.mimeType === 'string' && typeof value.data === 'string';
}
