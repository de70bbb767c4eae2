/** `$goal`, `$context.key` and the `$name` of an input, also as Fabro writes them: `{{ goal }}`, `{{ inputs.name }}`. */
import { type JsonMap, own } from '../../../common/json.ts';
import type { PlacedPart } from '../../command/check.ts';
import { fillText, type Lookup, splitAtNames } from '../placeholders.ts';
import { contextText } from './condition.ts';

const VARIABLE = /(?<![\\$])\$(context(?:\.\w+)+|\w+)|\$\{(\w+)\}|\{\{\s*(?:inputs\.(\w+)|(goal))\s*\}\}/g;

/** The file in which an agent may leave its report. */
export const STATUS_FILE = 'status.json';
/** The names by which kilroy's prompts refer to that file. */
const STATUS_PATHS = { KILROY_STAGE_STATUS_PATH: STATUS_FILE, KILROY_STAGE_STATUS_FALLBACK_PATH: STATUS_FILE };

function lookUpIn(inputs: JsonMap, context: JsonMap): Lookup {
  return (name) => {
    if (name === 'goal') return contextText(context, 'graph.goal');
    return name.startsWith('context.') ? contextText(context, name.slice('context.'.length)) : own(inputs, name);
  };
}

/** Any other name stays as it is written. */
export function fillPrompt(prompt: string, inputs: JsonMap, context: JsonMap): string {
  return fillText(prompt, lookUpIn({ ...inputs, ...STATUS_PATHS }, context), VARIABLE);
}

/** Only the inputs that the graph declares count here. Otherwise a launch could replace a script's own variables. */
export function commandWithVariables(
  command: string,
  declared: string[],
  inputs: JsonMap = {},
  context: JsonMap = {},
): PlacedPart[] {
  const values = Object.fromEntries(declared.map((name) => [name, own(inputs, name) ?? '']));
  return splitAtNames(command, VARIABLE, lookUpIn(values, context));
}
