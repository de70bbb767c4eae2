/** From the text of a DOT file to a pipeline of one step. */

import { Findings } from '../load/findings.ts';
import { type Definition, type Includes, PLACE_OF_STEP, type Source } from '../load/source.ts';
import type { Pipeline } from '../plan.ts';
import { readAttractor } from './attractor/read.ts';
import { AttributeReader, warnOfUnused } from './attributes.ts';
import type { ReadNode } from './check.ts';
import { dialectOf } from './dialect.ts';
import type { Digraph } from './digraph.ts';
import { readOwnDialect } from './read-own.ts';
import { DotSyntaxError } from './scanner.ts';
import { parseDigraph } from './syntax.ts';

const DEFAULT_NAME = 'pipeline';
/** Finds the name in a file that is too broken to parse, so that its callers are shown its mistakes. */
const NAME_LINE = /^digraph +"?([^\s"{]+)/im;

/** Reads a DOT definition as far as it can be read. */
export function readDot(source: Source, includes: Includes): Definition {
  const findings = new Findings(source);
  const unread = { source, diagnostics: findings.list, locate: PLACE_OF_STEP };
  let graph: Digraph;
  try {
    graph = parseDigraph(unfence(source.text));
  } catch (error) {
    if (!(error instanceof DotSyntaxError)) throw error;
    findings.error(error.offset, error.message);
    return { ...unread, name: NAME_LINE.exec(source.text)?.[1] };
  }
  const name = graph.name || DEFAULT_NAME;
  const attributes = new AttributeReader(graph.attributes, graph.offset, findings);
  const dialect = dialectOf(graph, attributes);
  if (dialect === undefined) return { ...unread, name };

  const read = dialect === 'attractor' ? readAttractor(graph, attributes, includes) : readOwnDialect(graph, attributes);
  const { step, nodes, known } = read;
  const untrustedCommands = attributes.flag('untrusted');
  const pipeline: Pipeline = { name, file: source.file, ...read.pipeline, untrustedCommands, steps: [step] };
  const readers = [...nodes.values()];
  const subgraphs = graph.subgraphs.map(({ own }) => new AttributeReader(own.graph, graph.offset, findings));
  const edges = readers.flatMap(({ out }) => out.map((edge) => edge.attributes));
  warnOfUnused([attributes], known.graph, 'graph');
  warnOfUnused(subgraphs, known.graph, 'subgraph');
  warnOfUnused(edges, known.edge, 'edge');
  warnOfUnused(
    readers.map((node) => node.attributes),
    known.node,
    'kind of node',
  );
  return { ...unread, name, pipeline, locate: locator(nodes, attributes) };
}

/** The checks that all agent steps get point at `model` and `capabilities.tools`. */
function locator(nodes: Map<string, ReadNode>, graph: AttributeReader): Definition['locate'] {
  const byPlace = new Map([...nodes.values()].map((read) => [read.node.do.at, read]));
  return (owner, path) => {
    const read = 'at' in owner ? byPlace.get(owner.at) : undefined;
    if (read === undefined || !('kind' in owner) || owner.kind !== 'agent') return PLACE_OF_STEP(owner, path);
    const wanted = path[0] === 'model' ? owner.model : (owner.tools?.[Number(path.at(-1))] ?? String(path.at(-1)));
    const { attributes: node } = read;
    const places =
      path[0] === 'model'
        ? [
            ...['model', 'llm_model', 'planner_model'].map((name) => [node, name] as const),
            ...['model_stylesheet', 'default_model', 'model', 'llm_model'].map((name) => [graph, name] as const),
          ]
        : ([[node, 'tools']] as const);
    for (const [attributes, name] of places) {
      const index = attributes.raw(name)?.indexOf(wanted ?? '') ?? -1;
      if (index >= 0) return graph.findings.source.position(attributes.at(name, index));
    }
    return owner.at;
  };
}

const LEADING_FENCE = /^\s*(```|~~~)[^\n]*/;
const TRAILING_FENCE = /(```|~~~)$/;
const PREAMBLE = /\s+|(?:\/\/|#)[^\n]*|\/\*[\s\S]*?\*\//y;
const HEAD = /(strict\s+)?(digraph(?![\w-]|\s*:)|graph\s+([\w"]+\s*)?\{|graph\{)/iy;

/** The text without the code fence that models often put around it. Every offset stays the same. */
function unfence(text: string): string {
  if (!LEADING_FENCE.test(text)) return text;
  return text
    .replace(LEADING_FENCE, (fence) => fence.replace(/\S/g, ' '))
    .trimEnd()
    .replace(TRAILING_FENCE, '');
}

/** By the file's extension or, as a definition may come without a file, by its first word. */
export function isDot({ text, file }: Source): boolean {
  if (/\.(dot|fabro)$/i.test(file)) return true;
  const bare = unfence(text);
  HEAD.lastIndex = 0;
  for (PREAMBLE.lastIndex = 0; PREAMBLE.test(bare); ) HEAD.lastIndex = PREAMBLE.lastIndex;
  return HEAD.test(bare);
}
