import type { Tool as Listed } from '@modelcontextprotocol/server';
import type { JsonMap } from '../../common/json.ts';
import { allSteps, formulasOf, referencesOf, topSteps } from '../../dsl/analysis/walk.ts';
import type { Pipeline, Step } from '../../dsl/plan.ts';
import { toJsonSchema } from '../../dsl/schema.ts';
import { launch } from '../launch.ts';
import { safeName, toolNamesOf } from '../names.ts';
import { refuseArguments, type Tool } from '../tool.ts';

/** The registry gives the same object until its file changes. */
const tools = new WeakMap<Pipeline, Tool>();

/** The tool of a registered pipeline. Its arguments are the pipeline's inputs, and nothing else. */
export function registeredTool(pipeline: Pipeline): Tool {
  const tool = tools.get(pipeline) ?? toolOf(pipeline);
  tools.set(pipeline, tool);
  return tool;
}

function toolOf(pipeline: Pipeline): Tool {
  const { name, description, inputs } = pipeline;
  const [tool] = toolNamesOf(name);
  const schema = inputs ? toJsonSchema(inputs) : { properties: undeclaredInputs(pipeline), required: [] };
  const fields = Object.entries(schema.properties as Record<string, JsonMap>);
  const inputOf = new Map(fields.map(([input]) => [safeName(input), input]));
  const properties = fields.map(([input, field]) => [
    safeName(input),
    safeName(input) === input ? field : { ...field, description: `${input}. ${field.description ?? ''}`.trim() },
  ]);
  const inputSchema: Listed['inputSchema'] = {
    type: 'object',
    properties: Object.fromEntries(properties),
    required: (schema.required as string[]).map(safeName),
    additionalProperties: !inputs,
  };
  return {
    listed: {
      name: tool,
      title: name,
      description: description || `Run the pipeline ${name} and wait for its result.`,
      inputSchema,
    },
    async call(args, call) {
      const input = Object.fromEntries(Object.entries(args).map(([key, value]) => [inputOf.get(key) ?? key, value]));
      if (inputs) refuseArguments(tool, input, Object.keys(inputs));
      return launch({ name, input }, call);
    },
  };
}

/** Without `inputs`, a model is still told what the pipeline reads and no step of it writes. */
function undeclaredInputs(pipeline: Pipeline): JsonMap {
  const [first] = pipeline.steps;
  if (first?.kind === 'dot' && first.attractor)
    return { goal: { type: 'string', description: "In place of the graph's goal." } };
  if (first?.kind === 'dot') return { input: { type: 'string', description: "The start node's text." } };
  const steps = allSteps(topSteps(pipeline));
  const written = new Set([...steps.flatMap(storesWritten), pipeline.finally && 'error']);
  const read = steps
    .flatMap(formulasOf)
    .flatMap(referencesOf)
    .flatMap(({ name, fields, optional }) => (name === 'ctx' && (fields[0] ?? optional[0])?.name) || []);
  return Object.fromEntries(
    read.filter((name) => !written.has(name)).map((name) => [name, { description: `Read as ctx.${name}.` }]),
  );
}

function storesWritten(step: Step): (string | undefined)[] {
  if (step.kind !== 'graph') return [step.output];
  return [step.output, 'errors', ...step.nodes.flatMap(({ name, into }) => [name, into])];
}
