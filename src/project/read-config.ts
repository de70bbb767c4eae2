import { Findings, refuseErrors } from '../dsl/findings.ts';
import { LIMITS } from '../dsl/limits.ts';
import { Source } from '../dsl/source.ts';
import { readDataNode } from '../dsl/yaml/data.ts';
import { descend, isBlank, type YamlNode } from '../dsl/yaml/node.ts';
import { checkShape } from '../dsl/yaml/shape.ts';
import { type Config, configSchema } from './config.ts';
import { CONFIG_FILE } from './project.ts';

/** Reads the text of qanat.yaml. Throws `setup`, with every mistake and its position. */
export function readConfig(text: string): Config {
  const findings = new Findings(new Source(text, CONFIG_FILE));
  const node = readDataNode(findings, LIMITS.definitionBytes);
  const config = node && checkShape(configSchema, withoutEmptySections(node), findings, CONFIG_FILE);
  if (config) checkModelNames(config, node, findings);
  refuseErrors(findings.list, 'setup');
  return config ?? configSchema.parse({});
}

/** A section whose lines are all commented out is as good as absent. */
function withoutEmptySections(node: YamlNode): YamlNode {
  if (!node.entries) return node;
  const sections = [...node.entries].filter(([key, entry]) => !(key in configSchema.shape && isBlank(entry.node)));
  return { ...node, value: Object.fromEntries(sections.map(([key, entry]) => [key, entry.node.value])) };
}

function checkModelNames({ models, identities }: Config, node: YamlNode, findings: Findings): void {
  const check = (model: string | undefined, ...path: PropertyKey[]) => {
    if (model === undefined || Object.hasOwn(models, model)) return;
    const message = `There is no model '${model}' under models.`;
    findings.error(descend(node, path).node.start, message, [model, Object.keys(models)]);
  };
  for (const [name, { fallback }] of Object.entries(models))
    for (const [index, model] of fallback.entries()) check(model, 'models', name, 'fallback', index);
  for (const [name, { model }] of Object.entries(identities)) check(model, 'identities', name, 'model');
}
