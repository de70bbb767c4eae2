import * as z from 'zod';

function isKnown(label: string): boolean {
  try {
    return Boolean(new TextDecoder(label));
  } catch {
    return false;
  }
}

/** A label of the Encoding Standard, which is what a web page may name. */
export const encodingName = z
  .string()
  .refine(isKnown, 'must be an encoding such as windows-1252, shift_jis or utf-16le');
