/** The kinds of file that models take, told by their first bytes. A provider refuses a file whose stated type is wrong. */
const SIGNATURES: [mediaType: string, start: RegExp][] = [
  ['image/png', /^89504e470d0a1a0a/],
  ['image/jpeg', /^ffd8ff/],
  ['image/gif', /^474946383[79]61/],
  ['image/webp', /^52494646.{8}57454250/],
  ['application/pdf', /^255044462d/],
];

export const SIGNATURE_BYTES = 12;
export const MEDIA_KINDS = 'a PNG, JPEG, GIF or WebP image, or a PDF';

export function mediaTypeOf(bytes: Buffer): string | undefined {
  const start = bytes.toString('hex', 0, SIGNATURE_BYTES);
  return SIGNATURES.find(([, signature]) => signature.test(start))?.[0];
}
