/** Between Qanat's messages and those of the AI SDK. */
import { basename } from 'node:path';
import type {
  JSONSchema7,
  LanguageModelV3Content,
  LanguageModelV3FilePart,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  LanguageModelV3ToolResultOutput,
} from '@ai-sdk/provider';
import {
  type AssistantMessage,
  type Message,
  type Part,
  type ProviderData,
  type ToolMessage,
  toolArguments,
  toolCallsOf,
} from '../../protocol/model.ts';
import { sha256 } from '../../system/hash.ts';
import { withoutThoughts } from './answer.ts';
import type { Media } from './media.ts';
import type { Model } from './resolve.ts';

export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: object;
  readOnly: boolean;
}

type AssistantContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

/** Providers take names and ids of at most 64 plain characters. MCP servers, and other providers, promise neither. */
function plain(name: string): string {
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.replace(/[^\w-]/g, '_').slice(0, 55)}_${sha256(name).slice(0, 8)}`;
}

export function toSdkTools(tools: OfferedTool[], { provider }: Model): LanguageModelV3FunctionTool[] {
  return tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    name: plain(name),
    description,
    inputSchema: inputSchema as JSONSchema7,
    // Unless told, OpenAI makes optional arguments required, and the model then invents values for them.
    ...(provider === 'openai' && { strict: false }),
  }));
}

/** @param withReasoning reasoning and its signatures are only valid for the model that made them. */
function toSdkContent({ parts }: AssistantMessage, withReasoning: boolean): AssistantContent {
  return parts.flatMap((part): AssistantContent => {
    const providerOptions = withReasoning ? part.data : undefined;
    if (part.type === 'call') {
      const input = toolArguments(part) ?? {};
      return [{ type: 'tool-call', toolCallId: plain(part.id), toolName: plain(part.tool), input, providerOptions }];
    }
    const kept = part.type === 'reasoning' ? withReasoning : part.text.trim() !== '';
    return kept ? [{ type: part.type, text: part.text, providerOptions }] : [];
  });
}

function toSdkFile({ name, mediaType, data }: Media): LanguageModelV3FilePart {
  return { type: 'file', filename: basename(name), mediaType, data };
}

function toSdkOutput({ text, failed }: ToolMessage, images: Media[]): LanguageModelV3ToolResultOutput {
  if (images.length === 0) return { type: failed ? 'error-text' : 'text', value: text };
  const shown = images.map(({ mediaType, data }) => ({ type: 'image-data', mediaType, data }) as const);
  return { type: 'content', value: [{ type: 'text', text }, ...shown] };
}

/** @param media the files of each message. */
export function toSdkPrompt(
  system: string,
  messages: Message[],
  media: Media[][],
  recipient: Model,
  withReasoning: boolean,
): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = system ? [{ role: 'system', content: system }] : [];
  // In Chat Completions a tool's result is only text, so its images follow the results as a message of the user.
  const following: Media[] | undefined = recipient.provider === 'openai-compatible' ? [] : undefined;
  for (const [index, message] of messages.entries()) {
    const files = media[index] ?? [];
    if (message.role === 'user') {
      // Anthropic and Google refuse a blank message, and a task that is all in the system text is one.
      const text = message.text.join('');
      const said = { type: 'text', text: text.trim() ? text : '(no input)' } as const;
      prompt.push({ role: 'user', content: [...files.map(toSdkFile), said] });
    } else if (message.role === 'assistant') {
      const content = toSdkContent(message, withReasoning && message.model === recipient.name);
      if (content.length > 0) prompt.push({ role: 'assistant', content });
    } else {
      following?.push(...files);
      const output = toSdkOutput(message, following ? [] : files);
      const result = {
        type: 'tool-result',
        toolCallId: plain(message.id),
        toolName: plain(message.tool),
        output,
      } as const;
      // Google wants all the results of one turn in one message.
      const last = prompt.at(-1);
      if (last?.role === 'tool') last.content.push(result);
      else prompt.push({ role: 'tool', content: [result] });
      if (following?.length && messages[index + 1]?.role !== 'tool') {
        const said = { type: 'text', text: 'The images of these results, in order:' } as const;
        prompt.push({ role: 'user', content: [said, ...following.splice(0).map(toSdkFile)] });
      }
    }
  }
  return prompt;
}

export function fromSdkContent(
  content: LanguageModelV3Content[],
  { tools, messages }: { tools: OfferedTool[]; messages: Message[] },
): Part[] {
  const earlierCalls = messages.flatMap((message) => (message.role === 'assistant' ? toolCallsOf(message) : []));
  const ids = new Set(['', ...earlierCalls.map(({ id }) => id)]);
  return withoutDrafts(content).flatMap((part): Part[] => {
    const data = part.providerMetadata && { data: part.providerMetadata as ProviderData };
    if (part.type === 'text' || part.type === 'reasoning') return [{ type: part.type, text: part.text, ...data }];
    if (part.type !== 'tool-call' || part.providerExecuted) return [];
    const tool = tools.find(({ name }) => plain(name) === part.toolName)?.name ?? part.toolName;
    // Providers refuse a conversation in which two calls have one id. Mistral takes only nine letters or digits.
    let id = part.toolCallId;
    while (ids.has(id)) id = sha256(id).slice(0, 9);
    ids.add(id);
    return [{ type: 'call', id, tool, args: part.input?.trim() === 'null' ? '{}' : (part.input ?? '{}'), ...data }];
  });
}

/** Leaves out the text that is not meant as the answer: thoughts in tags, and what OpenAI marks as commentary. */
function withoutDrafts(content: LanguageModelV3Content[]): LanguageModelV3Content[] {
  const phaseOf = (part: LanguageModelV3Content) => part.providerMetadata?.openai?.phase;
  const hasFinal = content.some((part) => phaseOf(part) === 'final_answer');
  const kept = content.filter((part) => !hasFinal || phaseOf(part) !== 'commentary');
  const text = kept.map((part) => (part.type === 'text' ? part.text : '')).join('');
  let toCut = text.length - withoutThoughts(text).length;
  return kept.map((part) => {
    if (part.type !== 'text' || toCut <= 0) return part;
    const rest = part.text.slice(toCut);
    toCut -= part.text.length;
    return { ...part, text: rest };
  });
}
