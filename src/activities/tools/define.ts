import { z } from 'zod';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Json, JsonMap } from '../../common/json.ts';
import type { Access } from '../../protocol/effects.ts';
import type { Work } from '../effects/work.ts';
import type { Masks } from '../masks.ts';
import type { Bounds } from '../sandbox/bounds.ts';

/** What a tool is told about one call of it. */
export interface ToolCall extends Bounds {
  runId: string;
  /** Aborts when the step is killed or its timeout is over. */
  signal: AbortSignal;
  /** The same in every attempt at this call and in no other. Pass it to whatever can drop duplicates. */
  idempotencyKey: string;
  /** @internal The same after a crash, and different in each attempt. */
  effectId: string;
  /** The step's `timeout`, if it has one. */
  timeoutMs?: number;
  /** The limit on the size of a result. */
  maxBytes: number;
  /** The bounds within which to run an argument as code. They are those of untrusted code if it came from data. */
  boundsToRun(argument: string): Bounds;
  /** Hides the run's secrets. Errors are masked anyway; this is for text of one that is about to be cut. */
  mask(text: string): string;
  masks: Masks;
  /** @internal The values that are masked in its result. */
  secrets(): string[];
  /** @internal The `env` of its pipeline, for a command that it starts. */
  variables: { env?: Record<string, string>; secrets: Record<string, string> };
  /** A model made the call, and will read the result as text. */
  byModel: boolean;
  /** Reports a file that the call changed. */
  changed(path: string): void;
}

/** What tells the cache that a tool's code has changed. */
export interface ToolVersion {
  value: unknown;
  /** Of a server, which goes on with its old code when its files change. Unix milliseconds. */
  startedAt?: number;
}

/** A tool, whether built in, defined with `defineTool` or served over MCP. */
export interface Tool {
  name: string;
  aliases: readonly string[];
  description: string;
  readOnly: boolean;
  needsOneOf?: readonly string[];
  version?(): ToolVersion | Promise<ToolVersion>;
  /** Its arguments, as JSON Schema. */
  inputSchema(): JsonMap;
  /** Checks the arguments, and changes nothing. */
  prepare(args: JsonMap, call: ToolCall): Work | Promise<Work>;
}

interface Signature<Input extends z.ZodType> {
  /** Letters, digits, `_` and `-`; at most 64, which is what models accept. */
  name: string;
  aliases?: string[];
  /** What a model reads to decide when and how to call it. */
  description: string;
  /** A zod object. A call whose arguments do not match fails without running. */
  input: Input;
  /** It changes nothing, so it may run again when its outcome is unknown. */
  readOnly?: boolean;
  /** @internal For `validate`: a call needs exactly one of these. Not all models take a schema that says so. */
  needsOneOf?: readonly string[];
}

export interface ToolDefinition<Input extends z.ZodType> extends Signature<Input> {
  /** Running it twice does no more than running it once, so it may run again when its outcome is unknown. */
  idempotent?: boolean | ((args: z.output<Input>) => boolean);
  /** It only reads and costs nothing, so a call is not written to the journal before it starts. */
  free?: boolean;
  /** The cache notices a change of `run` itself. Change this when something that `run` calls has changed. */
  version?: string;
  /** @internal How a retry treats a call, where `readOnly` and `idempotent` do not say enough. */
  access?(args: z.output<Input>): Access;
  /** @internal What it returns is plain JSON already, and may be too large to copy for nothing. */
  returnsJson?: true;
  /** What it returns, as JSON, is the step's result. What it throws fails the step. */
  run(args: z.output<Input>, call: ToolCall): unknown;
}

/** The part of `defineTool` that tools which start a command share. */
export function checkedTool<Input extends z.ZodType>(
  { name, aliases = [], description, input, readOnly = false, needsOneOf }: Signature<Input>,
  prepare: (args: z.output<Input>, call: ToolCall) => Work | Promise<Work>,
): Tool {
  const wrong = [name, ...aliases].find((each) => typeof each !== 'string' || !/^[\w-]{1,64}$/.test(each));
  if (wrong !== undefined || !name)
    throw new QanatError('setup', `"${wrong}" cannot name a tool. Use 1 to 64 letters, digits, _ and -.`);
  let schema: JsonMap | undefined;
  return {
    name,
    aliases,
    description,
    readOnly,
    needsOneOf,
    inputSchema: () => (schema ??= z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' }) as JsonMap),
    async prepare(args, call) {
      const parsed = await input.safeParseAsync(args);
      if (parsed.success) return prepare(parsed.data, call);
      const problems = parsed.error.issues.map(({ path, message }) =>
        [path.join('.'), message].filter(Boolean).join(': '),
      );
      throw new QanatError('tool', `Wrong arguments for ${name}: ${problems.join('; ')}`);
    },
  };
}

/** JSON.stringify alone would quietly turn NaN into null, and a Map or a Set into `{}`. */
function toJson(value: unknown): Json {
  const text = JSON.stringify(value, (key, each: unknown) => {
    if (typeof each === 'number' && !Number.isFinite(each))
      throw new Error(`its result holds ${each}${key ? ` at "${key}"` : ''}, which is not a JSON value`);
    if (typeof each === 'bigint') return Number.isSafeInteger(Number(each)) ? Number(each) : String(each);
    if (each instanceof Map) return Object.fromEntries(each);
    return each instanceof Set ? [...each] : each;
  });
  return text === undefined ? null : (JSON.parse(text) as Json);
}

/**
 * Defines a tool for `createWorker({tools})`. Steps and agents call it by name, and each call happens once.
 *
 * @example
 * const refund = defineTool({
 *   name: 'refund',
 *   description: 'Refunds an order.',
 *   input: z.object({ order: z.string() }),
 *   run: ({ order }, { idempotencyKey, signal }) => payments.refund(order, { idempotencyKey, signal }),
 * });
 */
export function defineTool<Input extends z.ZodType>(definition: ToolDefinition<Input>): Tool {
  const { name, description, input, run, readOnly, idempotent, free } = definition;
  // Admission describes every tool, so a faulty one would otherwise fail every run, and far from its cause.
  const lacking = [
    typeof description !== 'string' && '`description`, a string',
    !(input instanceof z.ZodType) && '`input`, a zod 4 schema such as z.object({})',
    typeof run !== 'function' && '`run`, a function',
  ].filter(Boolean);
  if (lacking.length > 0) throw new QanatError('setup', `The tool ${name} needs ${lacking.join('; ')}.`);
  const tool = checkedTool(definition, (args, call) => {
    const safe = readOnly || (typeof idempotent === 'function' ? idempotent(args) : idempotent);
    return {
      repeat: free ? 'free' : safe ? 'safe' : 'never',
      access: definition.access?.(args),
      async run() {
        try {
          const result = await definition.run(args, call);
          return { result: definition.returnsJson ? (result as Json) : toJson(result) };
        } catch (cause) {
          if (cause instanceof QanatError || call.signal.aborted) throw cause;
          throw new QanatError('tool', `${name} failed: ${messageOf(cause)}`, {}, { cause });
        }
      },
    };
  });
  return { ...tool, version: () => ({ value: [definition.version, String(run)] }) };
}
