/** Whether `pattern` names a step: by its path, where `[*]` is any index, by its `output`, or by its node's name. */
export function namesStep(pattern: string, path: string, output?: string): boolean {
  if (pattern === output || path === `nodes.${pattern}` || path.endsWith(`.nodes.${pattern}`)) return true;
  if (!pattern.includes('[*]')) return pattern === path;
  const wanted = pattern.split(/(\[(?:\d+|\*)\])/);
  const actual = path.split(/(\[\d+\])/);
  return wanted.length === actual.length && wanted.every((part, index) => part === '[*]' || part === actual[index]);
}
