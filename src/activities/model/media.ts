/** Images and PDFs for a model: which it takes, and what they may cost. */
import { formatBytes } from '../../common/limits.ts';
import { PROVIDERS } from './providers.ts';
import type { Model } from './resolve.ts';

/** No provider counts more for an image or a page, but for the one model below. */
const PICTURE_TOKENS = 5_000;
/** It counts 33 times as many, at a price that is as much lower. */
const SMALL_TOKEN_MODEL = { id: /gpt-4o-mini/, tokens: 50_000 };

export interface Media {
  name: string;
  mediaType: string;
  /** In base64. */
  data: string;
}

const decodedSize = (base64Length: number) => formatBytes((base64Length * 3) / 4);

/** Why the model cannot be given these files in one request, if it cannot. */
export function mediaProblem(files: Media[], { name: model, provider }: Model): string | undefined {
  const { lacks, imageBytes, requestBytes } = PROVIDERS[provider].media;
  const takes = `the model '${model}' (${provider}) takes`;
  for (const { name, mediaType, data } of files) {
    if (mediaType === lacks) return `${name} is of the type ${mediaType}, and ${takes} no such file.`;
    if (mediaType.startsWith('image/') && data.length > imageBytes)
      return `${name} is too large: it has ${decodedSize(data.length)}, and ${takes} images of up to ${decodedSize(imageBytes)}.`;
  }
  const total = files.reduce((sum, { data }) => sum + data.length, 0);
  if (total <= requestBytes) return undefined;
  const names = files.map(({ name }) => name).join(', ');
  return `The files are too large (${names}): they have ${decodedSize(total)}, and ${takes} ${decodedSize(requestBytes)} in one request.`;
}

/** An upper bound. A PDF may hide its pages in compressed streams, so it also counts a token for each byte. */
export function mediaTokens({ mediaType, data }: Media, { model }: Model): number {
  const picture = SMALL_TOKEN_MODEL.id.test(model) ? SMALL_TOKEN_MODEL.tokens : PICTURE_TOKENS;
  if (mediaType.startsWith('image/')) return picture;
  const text = Buffer.from(data, 'base64').toString('latin1');
  const pages = text.match(/\/Type\s*\/Page\b/g)?.length ?? 0;
  return pages > 0 ? pages * 2 * picture : picture + text.length;
}
