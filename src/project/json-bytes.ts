/** The exact length of a value as JSON in UTF-8, where `sizeOf` only estimates that of a long text. */
export const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value) ?? '');
