/** Between Qanat's messages and those of the AI SDK. */
import type {
  JSONSchema7,
  LanguageModelV3Content,
  LanguageModelV3FunctionTool,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
} from '@ai-sdk/provider';
import {
  type AssistantMessage,
  type Message,
  type Part,
  type ProviderData,
  toolArguments,
} from '../../protocol/model.ts';
import { sha256 } from '../../system/hash.ts';

export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: object;
}

type AssistantContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

/** Providers take names and ids of at most 64 plain characters. MCP servers, and other providers, promise neither. */
function plain(name: string): string {
  if (/^[\w-]{1,64}$/.test(name)) return name;
  return `${name.replace(/[^\w-]/g, '_').slice(0, 55)}_${sha256(name).slice(0, 8)}`;
}

export function toSdkTools(tools: OfferedTool[]): LanguageModelV3FunctionTool[] {
  return tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    name: plain(name),
    description,
    inputSchema: inputSchema as JSONSchema7,
  }));
}

function toSdkContent({ model, parts }: AssistantMessage, recipient: string): AssistantContent {
  // Reasoning and its signatures are only valid for the model that made them.
  const own = model === recipient;
  return parts.flatMap((part): AssistantContent => {
    const providerOptions = own ? part.data : undefined;
    if (part.type === 'call') {
      const input = toolArguments(part) ?? {};
      return [{ type: 'tool-call', toolCallId: plain(part.id), toolName: plain(part.tool), input, providerOptions }];
    }
    const kept = part.type === 'reasoning' ? own : part.text.trim() !== '';
    return kept ? [{ type: part.type, text: part.text, providerOptions }] : [];
  });
}

/** `recipient` is the name of the model that it is for. */
export function toSdkPrompt(system: string, messages: Message[], recipient: string): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = system ? [{ role: 'system', content: system }] : [];
  for (const message of messages) {
    if (message.role === 'user') {
      // Anthropic and Google refuse a blank message, and a task that is all in the system text is one.
      const text = message.text.join('');
      prompt.push({ role: 'user', content: [{ type: 'text', text: text.trim() ? text : '(no input)' }] });
    } else if (message.role === 'assistant') {
      const content = toSdkContent(message, recipient);
      if (content.length > 0) prompt.push({ role: 'assistant', content });
    } else {
      const output = { type: message.failed ? 'error-text' : 'text', value: message.text } as const;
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
    }
  }
  return prompt;
}

export function fromSdkContent(content: LanguageModelV3Content[], tools: OfferedTool[]): Part[] {
  return content.flatMap((part): Part[] => {
    const data = part.providerMetadata && { data: part.providerMetadata as ProviderData };
    if (part.type === 'text' || part.type === 'reasoning') return [{ type: part.type, text: part.text, ...data }];
    if (part.type !== 'tool-call') return [];
    const tool = tools.find(({ name }) => plain(name) === part.toolName)?.name ?? part.toolName;
    return [{ type: 'call', id: part.toolCallId, tool, args: part.input, ...data }];
  });
}
