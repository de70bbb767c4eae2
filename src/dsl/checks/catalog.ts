import { isMap, type Json, type JsonMap, own } from '../../common/json.ts';
import { didYouMean, preview } from '../../common/text.ts';
import type { AgentStep, Step, ToolStep } from '../plan.ts';
import { isLaunchTool } from './launch-tools.ts';
import type { Place, Unit } from './unit.ts';

export interface ToolSignature {
  name: string;
  aliases: readonly string[];
  /** The JSON Schema of its arguments. */
  inputSchema: JsonMap;
  /** A call needs exactly one of these arguments. */
  needsOneOf?: readonly string[];
}

/** What exists outside a definition, so that the static checks can look up its names. */
export interface Catalog {
  tools: readonly ToolSignature[];
  /** True for a name that is not in `tools` but may exist, such as a tool of an MCP server that was not asked. */
  isUnchecked(tool: string): boolean;
  models: readonly string[];
  /** The names in `models`, by the id that each has at its provider. */
  modelIds?: Record<string, string>;
  /** It is used for every `modelId` that has no name. */
  standIn?: string;
  identities: readonly string[];
}

const PROVIDERS = [
  ['anthropic', /^anthropic |^ claude/],
  ['openai', /^openai |^ (gpt|o\d)/],
  ['google', /^(google|gemini) |^ gemini/],
] as const;

/** Checks that the tools, arguments, models and identities that a step names exist. */
export function checkNames(step: Step, unit: Unit, catalog: Catalog): void {
  if (step.kind === 'agent') checkAgent(step, unit, catalog);
  if (step.kind !== 'tool' || step.name === '' || isLaunchTool(step.name)) return;
  const tool = findTool(step.name, [step, ['name']], unit, catalog);
  if (tool) checkArguments(step, tool, unit);
}

function checkAgent(step: AgentStep, unit: Unit, catalog: Catalog): void {
  const { model, identity, tools = [] } = step;
  const { models, identities } = catalog;
  // A project with no model at all is not set up yet, which a launch reports with the lines to add.
  const severity = models.length === 0 ? 'warning' : 'error';
  if (step.modelId) checkModelId(step, unit, catalog);
  else if (model !== undefined && !models.includes(model))
    unit.report(severity, [step, ['model']], `There is no model '${model}' in qanat.yaml.`, [model, models]);
  if (identity !== undefined && identity !== 'default' && !identities.includes(identity))
    unit.error([step, ['identity']], `There is no identity '${identity}' in qanat.yaml.`, [identity, identities]);
  for (const [index, name] of tools.entries())
    if (!name.includes('*')) findTool(name, [step, ['capabilities', 'tools', index]], unit, catalog);
}

export function modelNamed(id: string, { models, modelIds = {} }: Catalog): string | undefined {
  return models.includes(id) ? id : own(modelIds, id);
}

function checkModelId(step: AgentStep, unit: Unit, catalog: Catalog): void {
  const id = step.model as string;
  if (catalog.standIn !== undefined || modelNamed(id, catalog) !== undefined) return;
  const hint = `${step.modelId?.provider ?? ''} ${id}`;
  const provider = PROVIDERS.find(([, pattern]) => pattern.test(hint))?.[0] ?? 'openai-compatible, base_url: URL';
  const name = /^[\w.-]+$/.test(id) ? id : JSON.stringify(id);
  unit.error(
    [step, ['model']],
    `qanat.yaml has no model '${id}'. To use one of its models for all such ids, run with --model NAME. Or add:\n` +
      `  models:\n    ${name}: {provider: ${provider}, model: ${name}}`,
  );
}

function findTool(name: string, place: Place, unit: Unit, catalog: Catalog): ToolSignature | undefined {
  const tool = catalog.tools.find((each) => each.name === name || each.aliases.includes(name));
  if (tool || catalog.isUnchecked(name)) return tool;
  const names = catalog.tools.flatMap((each) => [each.name, ...each.aliases]);
  const hint = didYouMean(name, names) || ' `qanat list --tools` shows those that exist.';
  unit.error(place, `Unknown tool '${name}'.${hint}`);
  return undefined;
}

function checkArguments(step: ToolStep, { inputSchema: schema, needsOneOf = [] }: ToolSignature, unit: Unit): void {
  const properties = isMap(schema.properties) ? schema.properties : {};
  const known = Object.keys(properties);
  const isClosed = schema.additionalProperties === false && !schema.patternProperties;
  const hints: string[] = [];
  for (const [name, argument] of Object.entries(step.args)) {
    const property = own(properties, name);
    if (property === undefined) {
      const hint = didYouMean(name, known);
      hints.push(hint);
      const message = `The tool ${step.name} has no argument '${name}'.${hint || ` It takes ${known.join(', ') || 'none'}.`}`;
      if (isClosed || hint) unit.report(isClosed ? 'error' : 'warning', [step, ['args', name], 'key'], message);
    } else if ('value' in argument && isMap(property)) {
      const wanted = mismatch(argument.value, property);
      if (wanted)
        unit.error([step, ['args', name]], `'${name}' must be ${wanted}, not ${preview(argument.value, 60)}.`);
    }
  }
  const required = Array.isArray(schema.required) ? schema.required.map((name) => [String(name)]) : [];
  for (const names of needsOneOf.length > 0 ? [...required, needsOneOf] : required) {
    const isMisspelt = (name: string) => isClosed && hints.some((hint) => hint.includes(`'${name}'`));
    const given = names.filter((name) => Object.hasOwn(step.args, name) || isMisspelt(name));
    const wanted = `the argument '${names.join("' or '")}'${given.length > 1 ? ', not both' : ''}`;
    if (given.length !== 1) unit.error([step, ['args'], 'key'], `The tool ${step.name} needs ${wanted}.`);
  }
}

/** What a literal should have been, by its type alone. The whole schema is applied when the tool is called. */
function mismatch(value: Json, { type, enum: values }: JsonMap): string | undefined {
  const actual = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  const types = [type ?? []].flat();
  const fits = types.length === 0 || types.includes(actual) || (types.includes('integer') && Number.isInteger(value));
  if (!fits) return `of type ${types.join(' or ')}`;
  if (Array.isArray(values) && typeof value !== 'object' && !values.includes(value))
    return `one of ${values.join(', ')}`;
  return undefined;
}
