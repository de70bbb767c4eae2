import { type Alias, isAlias, isScalar, isSeq, type ParsedNode, type Scalar, type YAMLMap } from 'yaml';
import { type Json, type JsonMap, setOwn } from '../../common/json.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { losesDigits } from '../../common/parse-json.ts';
import type { Findings } from '../load/findings.ts';
import { isTag, type YamlEntry, type YamlNode } from './node.ts';

export const TOO_DEEP = `Lists and mappings are nested deeper than the limit of ${LIMITS.valueDepth} levels (steps have a nesting limit of ${LIMITS.nesting}).`;

const STYLES = {
  PLAIN: 'plain',
  QUOTE_SINGLE: 'single',
  QUOTE_DOUBLE: 'double',
  BLOCK_FOLDED: 'block',
  BLOCK_LITERAL: 'block',
} as const;

/** A mistake after which reading cannot continue. */
export class Unreadable extends Error {
  constructor(
    readonly offset: number,
    message: string,
  ) {
    super(message);
  }
}

export function byteLength(text: string): number {
  return new TextEncoder().encode(text).length;
}

/**
 * Turns the yaml package's nodes into ours. An alias shares its anchor's node and counts with the size of a copy,
 * so a file that expands without bound is refused in time that is linear in its text.
 */
export class Resolver {
  private readonly anchors = new Map<string, { node: YamlNode; aliasBytes: number }>();

  constructor(
    private readonly findings: Findings,
    private bytes: number,
    private readonly maxBytes: number,
  ) {}

  resolve(parsed: ParsedNode | null, offset = 0): YamlNode {
    if (!parsed) return { value: null, text: '', start: offset, end: offset, depth: 0 };
    if (isAlias(parsed)) return this.follow(parsed);
    const before = this.bytes;
    const node: YamlNode = { value: null, start: parsed.range[0], end: parsed.range[1], depth: 0 };
    if (isScalar(parsed)) this.fillScalar(node, parsed);
    else if (isSeq(parsed)) {
      node.items = parsed.items.map((item) => this.resolve(item));
      node.value = node.items.map((item) => adopt(node, item));
    } else this.fillMap(node, parsed);
    if (parsed.anchor) this.anchors.set(parsed.anchor, { node, aliasBytes: this.bytes - before });
    return node;
  }

  private follow({ source: name, range: [offset] }: Alias.Parsed): YamlNode {
    const anchor = this.anchors.get(name);
    if (!anchor)
      throw new Unreadable(offset, `No anchor &${name} ends before this alias. If this is text, put it in quotes.`);
    const { node, aliasBytes } = anchor;
    this.bytes += byteLength(this.findings.source.text.slice(node.start, node.end)) + aliasBytes;
    if (this.bytes <= this.maxBytes) return node;
    const limit = formatBytes(this.maxBytes);
    throw new Unreadable(offset, `With its aliases expanded, the file is over the size limit of ${limit}.`);
  }

  private fillScalar(node: YamlNode, { value, source, type, tag }: Scalar.Parsed): void {
    node.text = source;
    node.style = STYLES[type ?? 'PLAIN'];
    if (isTag(tag)) Object.assign(node, { tag, tagged: node });
    // YAML would drop it without a warning, and with it the negation of a command such as `! grep`.
    if (tag === '!') this.findings.error(node.start, 'A lone ! is a YAML tag. Put quotes around the whole text.');
    if (typeof value === 'bigint') node.value = Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
    else if (typeof value === 'number' && losesDigits(source)) node.value = source;
    else if (typeof value !== 'number' || Number.isFinite(value)) node.value = value as Json;
    else this.findings.error(node.start, `${source} is not a finite number. If it is text, put it in quotes.`);
  }

  private fillMap(node: YamlNode, parsed: YAMLMap.Parsed): void {
    const entries = new Map<string, YamlEntry>();
    const written = new Set<string>();
    for (const pair of parsed.items) {
      const keyStart = pair.key.range[0];
      const key = this.resolve(pair.key);
      const child = this.resolve(pair.value, key.end);
      child.keyStart ??= keyStart;
      if (key.text === undefined || key.tag)
        this.findings.error(keyStart, 'A key must be plain text. If these braces are text, put quotes around them.');
      else if (key.text === '<<' && key.style === 'plain') this.merge(entries, child, keyStart);
      else if (written.has(key.text)) this.findings.error(keyStart, `The key '${key.text}' is repeated. Keep one.`);
      else {
        written.add(key.text);
        entries.set(key.text, { keyStart, node: child, isBare: !pair.value });
      }
    }
    const value: JsonMap = {};
    for (const [key, entry] of entries) setOwn(value, key, adopt(node, entry.node));
    Object.assign(node, { entries, value });
  }

  private merge(into: Map<string, YamlEntry>, merged: YamlNode, offset: number): void {
    for (const { entries } of merged.items ?? [merged]) {
      if (!entries) this.findings.error(offset, '<< takes a mapping or a list of mappings, such as `<<: *base`.');
      for (const [key, entry] of entries ?? []) if (!into.has(key)) into.set(key, entry);
    }
  }
}

function adopt(parent: YamlNode, child: YamlNode): Json {
  parent.tagged ??= child.tagged;
  parent.depth = Math.max(parent.depth, child.depth + 1);
  if (parent.depth > LIMITS.valueDepth) throw new Unreadable(parent.start, TOO_DEEP);
  return child.value;
}
