import type { Diagnostic } from '../../common/errors.ts';
import { LIMITS } from '../../common/limits.ts';
import { Findings, refuseErrors } from '../../dsl/load/findings.ts';
import { Source } from '../../dsl/load/source.ts';
import { readDataNode } from '../../dsl/yaml/documents.ts';
import { descend, isBlank, type YamlNode } from '../../dsl/yaml/node.ts';
import { checkShape } from '../../dsl/yaml/shape.ts';
import { CONFIG_FILE } from '../file-names.ts';
import { isCodingEntry } from './coding-agents.ts';
import { type Config, configSchema } from './schema.ts';
import { expressionPlaces, readTriggers } from './triggers.ts';

/** A long value after a word such as `key`, unless it is the name of a variable. */
const PASTED_KEY =
  /(?<=(?:key|token|secret|password|bearer|authorization)\w{0,20}["']?[:=] ?["']?(?:Bearer )?)[\w./+=-]{8,}/gi;

/** Reads the text of qanat.yaml. Throws `setup`, with every mistake and its position. */
export function readConfig(text: string): Config {
  const findings = new Findings(new Source(text, CONFIG_FILE));
  const node = readDataNode(findings, LIMITS.definitionBytes);
  const config = node && checkShape(configSchema, withoutEmptySections(node), findings, CONFIG_FILE);
  if (config) checkModelNames(config, node, findings);
  const list = node && descend(node, ['triggers']).node;
  if (list) checkTags(node, new Set(expressionPlaces(list)), findings);
  const triggers = config && list ? readTriggers(config.triggers, list, findings) : [];
  refuseErrors(findings.list.map(withoutKeys), 'setup');
  return { ...(config ?? configSchema.parse({})), triggers };
}

function checkTags(node: YamlNode, allowed: Set<YamlNode>, findings: Findings): void {
  if (!node.tagged || allowed.has(node)) return;
  if (node.tag)
    findings.error(
      node.start,
      `${node.tag} has a meaning only in a pipeline, and !expr as a whole input of a trigger.`,
    );
  for (const child of node.items ?? [...(node.entries?.values() ?? [])].map((entry) => entry.node))
    checkTags(child, allowed, findings);
}

/** Masks a secret that was pasted in place of a variable's name, because errors are kept in histories and logs. */
function withoutKeys(diagnostic: Diagnostic): Diagnostic {
  const mask = (text: string) =>
    text.replace(PASTED_KEY, (value) => (/^[A-Z_]+$/.test(value) ? value : '*'.repeat(value.length)));
  return { ...diagnostic, message: mask(diagnostic.message), source: mask(diagnostic.source ?? '') };
}

/** A section whose lines are all commented out counts as absent. */
function withoutEmptySections(node: YamlNode): YamlNode {
  if (!node.entries) return node;
  const sections = [...node.entries].filter(
    ([key, entry]) => !(Object.hasOwn(configSchema.shape, key) && isBlank(entry.node)),
  );
  return { ...node, value: Object.fromEntries(sections.map(([key, entry]) => [key, entry.node.value])) };
}

function checkModelNames({ models, identities }: Omit<Config, 'triggers'>, node: YamlNode, findings: Findings): void {
  const check = (model: string | undefined, ...path: PropertyKey[]) => {
    if (model === undefined || Object.hasOwn(models, model)) return;
    const message = `There is no model '${model}' under models.`;
    findings.error(descend(node, path).node.start, message, [model, Object.keys(models)]);
  };
  for (const [name, entry] of Object.entries(models))
    for (const [index, model] of (isCodingEntry(entry) ? [] : entry.fallback).entries())
      check(model, 'models', name, 'fallback', index);
  for (const [name, { model }] of Object.entries(identities)) check(model, 'identities', name, 'model');
}
