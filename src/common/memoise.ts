/** A worker lives long and meets many definitions, so what it remembers is bounded by the length of their sources. */
const MOST_CHARACTERS = 2_000_000;

/** Remembers what `build` made of each source text. */
export function memoise<T extends object>(build: (source: string) => T): (source: string) => T {
  const built = new Map<string, T>();
  let characters = 0;
  return (source) => {
    const known = built.get(source);
    if (known) return known;
    const result = build(source);
    characters += source.length;
    if (characters > MOST_CHARACTERS) {
      built.clear();
      characters = source.length;
    }
    built.set(source, result);
    return result;
  };
}
