import type { Config } from '../../project/config/schema.ts';

export interface Named {
  name: string;
  aliases: readonly string[];
}

/** Every name of a tool: its own, and those that `tool_aliases` gives it. */
export function namesOf({ name, aliases }: Named, config: Config): string[] {
  const names = [name, ...aliases];
  const given = Object.entries(config.tool_aliases).flatMap(([alias, to]) => (names.includes(to) ? [alias] : []));
  return [...new Set([...names, ...given])];
}

/** `*` stands for any text. No regular expression is made, since an agent may have written the pattern. */
function matches(pattern: string, name: string): boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of middle) {
    const at = name.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return name.length - last.length >= from && name.endsWith(last);
}

/** Whether any of the patterns matches any of a tool's names. */
export function selects(patterns: readonly string[], names: readonly string[]): boolean {
  return patterns.some((pattern) => names.some((name) => matches(pattern, name)));
}

/** Whether the patterns could match a tool of this MCP server. If not, there is no need to start it. */
export function mayReach(patterns: readonly string[], server: string, config: Config): boolean {
  const prefix = `${server}__`;
  const direct = patterns.some((pattern) => {
    const [head = ''] = pattern.split('*');
    return head.startsWith(prefix) || (head !== pattern && prefix.startsWith(head));
  });
  return (
    direct ||
    Object.entries(config.tool_aliases).some(([alias, to]) => to.startsWith(prefix) && selects(patterns, [alias]))
  );
}
