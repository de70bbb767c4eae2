/** A worker runs for long and sees many definitions, so the total length of the cached sources is limited. */
const MAX_CHARACTERS = 2_000_000;

/** Caches the result of `build` for each source text. */
export function memoise<T extends object>(build: (source: string) => T): (source: string) => T {
  const built = new Map<string, T>();
  let characters = 0;
  return (source) => {
    const known = built.get(source);
    if (known) return known;
    const result = build(source);
    characters += source.length;
    if (characters > MAX_CHARACTERS) {
      built.clear();
      characters = source.length;
    }
    built.set(source, result);
    return result;
  };
}

/** Calls `load` at the first use, and never again. Node resolves the name of a dynamic `import` each time. */
export function lazily<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () => (loading ??= load());
}
