/** A word as it must be typed in a command that Qanat suggests. */
export const shellWord = (word: string): string =>
  /^[\p{L}\p{N}_./:@=+-]+$/u.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
