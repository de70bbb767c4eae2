/** Where large values are kept. A key is a path of plain names, and never gets a second content. */
export interface Store {
  /** For messages. */
  readonly place: string;
  /** Once it resolves, the data survives a power cut. */
  put(key: string, data: Uint8Array): Promise<void>;
  get(key: string): Promise<Uint8Array | undefined>;
  /** The names directly under a path. */
  list(path: string): Promise<string[]>;
  /** Removes the keys directly under a path. */
  remove(path: string): Promise<void>;
}
