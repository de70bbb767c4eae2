import { join } from 'node:path';
import { type AgentUsage, addUsage, type CodingAgent, NO_USAGE, option } from '../define.ts';

type Tokens = Partial<Record<`${'input' | 'output' | 'cache_read_input' | 'cache_creation_input'}_tokens`, number>>;

type Block =
  | { type: 'text'; text: string }
  | { type: 'tool_use'; id: string; name: string; input: { file_path?: string } }
  | { type: 'tool_result'; tool_use_id: string; content?: string | { text?: string }[]; is_error?: boolean };

interface Result {
  type: 'result';
  subtype: string;
  is_error: boolean;
  result?: string;
  errors?: string[];
  usage?: Tokens;
  total_cost_usd?: number;
  permission_denials?: { tool_name: string }[];
}

type Event = { session_id?: string } & (
  | Result
  | { type: 'assistant' | 'user'; message: { id?: string; content: string | Block[]; usage?: Tokens } }
);

function usageOf(tokens: Tokens = {}): AgentUsage {
  const { cache_read_input_tokens: cached = 0, cache_creation_input_tokens: written = 0 } = tokens;
  return { input: (tokens.input_tokens ?? 0) + cached + written, cached, written, output: tokens.output_tokens ?? 0 };
}

/** An error of the API may come with the subtype `success`. */
function errorOf({ is_error, subtype, result, errors = [], permission_denials = [] }: Result): string | undefined {
  if (is_error || subtype !== 'success') return result || errors.join('; ') || subtype;
  const refused = [...new Set(permission_denials.map(({ tool_name }) => tool_name))];
  return refused.length > 0 ? `its own settings refused it the use of ${refused.join(', ')}` : undefined;
}

export const claudeCode: CodingAgent<Event> = {
  program: 'claude',
  package: '@anthropic-ai/claude-code',
  login: 'Log in with `claude`, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN',
  vendor: 'anthropic',
  reportsCost: true,
  takes: ['maxTurns'],

  state: (home, { CLAUDE_CONFIG_DIR = join(home, '.claude') }) => ({
    folders: [CLAUDE_CONFIG_DIR],
    // Without IS_SANDBOX it will not run as root unless it may ask for permissions.
    variables: { CLAUDE_CONFIG_DIR, IS_SANDBOX: '1', DISABLE_AUTOUPDATER: '1' },
    settings: ['settings.json', 'CLAUDE.md', 'hooks', 'plugins', 'commands', 'agents', 'skills'],
  }),

  args: ({ entry, session, maxTurns, maxUsd }) => [
    ...['-p', '--verbose', '--output-format', 'stream-json', '--permission-mode', 'bypassPermissions'],
    ...option('--model', entry.model),
    ...option('--resume', session),
    ...option('--max-turns', maxTurns),
    ...option('--max-budget-usd', maxUsd),
    ...entry.args,
  ],

  reader(report, before) {
    const calls = new Map<string, Extract<Block, { type: 'tool_use' }>>();
    /** Each block of a message is an event, which repeats the message's usage. */
    const messages = new Map<string | undefined, AgentUsage>();
    const readBlock = (block: Block) => {
      if (block.type === 'text') report.show({ role: 'model', text: block.text });
      if (block.type === 'tool_use') {
        calls.set(block.id, block);
        report.show({ role: 'call', name: block.name, text: JSON.stringify(block.input) });
      }
      if (block.type !== 'tool_result') return;
      const { content = '', is_error } = block;
      const { name, input } = calls.get(block.tool_use_id) ?? {};
      const text = typeof content === 'string' ? content : content.map((part) => part.text ?? '').join('');
      report.show({ role: is_error ? 'error' : 'result', name, text });
      if (!is_error && input?.file_path && /Write|Edit/.test(name ?? '')) report.files.push(input.file_path);
    };

    return (event) => {
      report.session = event.session_id ?? report.session;
      if (event.type === 'assistant') {
        const { id, usage } = event.message;
        report.usage = addUsage(addUsage(report.usage, usageOf(usage)), messages.get(id) ?? NO_USAGE, -1);
        messages.set(id, usageOf(usage));
      }
      if ((event.type === 'assistant' || event.type === 'user') && Array.isArray(event.message.content))
        event.message.content.forEach(readBlock);
      if (event.type !== 'result') return;
      // The cost is that of the whole session. If it is lower than before, it has started again from 0.
      const { total_cost_usd: total } = event;
      const usd = total !== undefined && total >= (before.usd ?? 0) ? total - (before.usd ?? 0) : total;
      report.usage = { ...(event.usage ? usageOf(event.usage) : report.usage), usd };
      report.answer = event.result ?? '';
      report.end = { error: errorOf(event) };
    };
  },
};
