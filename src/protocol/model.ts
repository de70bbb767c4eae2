/** A conversation with a model, in no provider's format. It is recorded in history, so fields are only ever added. */
import type { ErrorKind } from '../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../common/json.ts';
import { parseJson } from '../common/parse-json.ts';

/** What a provider attached to a part and wants back in later turns, such as a thought signature. */
export type ProviderData = Record<string, Record<string, Json>>;

export type ToolCall = {
  type: 'call';
  id: string;
  tool: string;
  /** As the model wrote them, so they may not be JSON. */
  args: string;
  data?: ProviderData;
};
export type Part = { type: 'text' | 'reasoning'; text: string; data?: ProviderData } | ToolCall;

/** A file of `attach`. `name` is its path in the project, `run.dir` or a worktree, and `digest` the SHA-256 of its bytes. */
export type Attachment = { name: string; mediaType: string; digest: string };
export type Example = { user: string; assistant: string };

/** `text` stays in pieces, so that a large one is stored once however many prompts hold it. */
type UserMessage = { role: 'user'; text: string[]; files?: Attachment[] };
/** `model` is a name under `models:`. */
export type AssistantMessage = { role: 'assistant'; model: string; parts: Part[] };
export type ToolMessage = { role: 'tool'; id: string; tool: string; text: string; failed?: true };
export type Message = UserMessage | AssistantMessage | ToolMessage;

/** A conversation with a name, after so many of its steps. A step without a system text or examples takes these. */
export type Conversation = { steps: number; digest?: string; system?: string[]; examples?: Example[] };

/** One thing that a coding agent said or did. */
export type Activity = {
  role: 'prompt' | 'model' | 'call' | 'result' | 'warning' | 'error';
  name?: string;
  text: string;
};

export type Reply = {
  message: AssistantMessage;
  /** Names the conversation up to and including this reply, by its content alone. */
  digest: string;
  /** `agent.max_turns` on the worker. */
  maxTurns: number;
  /** Set when the reply did not come to a proper end. */
  broken?: { kind: ErrorKind; message: string };
  /** The sizes of the groups of tool calls that may run together, in their order. Absent if each runs alone. */
  batches?: number[];
  /** The settings that the model does not take, in the words of its provider's package. */
  warnings?: string[];
  /** Of a coding agent: the last of what came before its answer. */
  activity?: Activity[];
  /** When there is a schema and no tool call, one of these two is set. */
  value?: Json;
  problems?: string[];
};

export const toolCallsOf = ({ parts }: AssistantMessage): ToolCall[] => parts.filter((part) => part.type === 'call');

export const textOf = ({ parts }: AssistantMessage): string =>
  parts.map((part) => (part.type === 'text' ? part.text : '')).join('');

/** Undefined unless the model wrote a JSON object. Some write nothing for a tool that takes nothing. */
export function toolArguments({ args }: ToolCall): JsonMap | undefined {
  try {
    const value = parseJson(args.trim() || '{}');
    return isMap(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
