import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { parseJson } from '../../common/parse-json.ts';
import { Findings, refuseErrors } from '../load/findings.ts';
import { Source } from '../load/source.ts';
import { readDocuments } from './documents.ts';
import type { YamlNode } from './node.ts';

/** Reads data in JSON or YAML; an empty text is `null`. Throws `invalid`, with positions. */
export function readData(text: string, file: string): Json {
  const source = new Source(text, file);
  try {
    return parseJson(source.text);
  } catch {
    // JSON is YAML too. It goes first for its speed, and the YAML reader is the one that says what is wrong.
    const findings = new Findings(source);
    const node = readDataNode(findings, LIMITS.valueBytes);
    if (node?.tagged) findings.error(node.tagged.start, `${node.tagged.tag} has a meaning only in a pipeline.`);
    refuseErrors(findings.list);
    return node?.value ?? null;
  }
}

/** The one document of a file, whatever its tags. Undefined if it is empty or cannot be read. */
export function readDataNode(findings: Findings, maxBytes: number): YamlNode | undefined {
  const [node, second] = readDocuments(findings, maxBytes) ?? [];
  if (second) findings.error(second.start, 'A second document starts here. This file takes only one.');
  return node;
}
