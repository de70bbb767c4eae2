import { join } from 'node:path';
import { addUsage, type CodingAgent, option } from '../define.ts';

type Tokens = { input: number; output: number; reasoning?: number; cache?: { read: number; write: number } };
type ToolState = { status: string; input?: { filePath?: string }; output?: string; error?: string };

type Event = { sessionID?: string } & (
  | { type: 'step_start' }
  | { type: 'text'; part: { text: string } }
  | { type: 'tool_use'; part: { tool: string; state: ToolState } }
  | { type: 'step_finish'; part: { reason: string; tokens: Tokens; cost?: number } }
  | { type: 'error'; error: { name: string; data?: { message?: string; statusCode?: number } } }
);

export const opencode: CodingAgent<Event> = {
  program: 'opencode',
  package: 'opencode-ai',
  login: "Run `opencode auth login`, or set your provider's key",
  reportsCost: true,

  state(home, { XDG_DATA_HOME = join(home, '.local/share'), OPENCODE_CONFIG_DIR = join(home, '.config/opencode') }) {
    return {
      folders: [join(XDG_DATA_HOME, 'opencode'), OPENCODE_CONFIG_DIR],
      variables: { XDG_DATA_HOME, OPENCODE_CONFIG_DIR, OPENCODE_DISABLE_AUTOUPDATE: '1' },
      settings: ['opencode.json', 'opencode.jsonc', 'AGENTS.md', 'plugin', 'plugins', 'tools', 'agents', 'commands'],
    };
  },

  // Without a title, it pays a model to write one.
  args: ({ entry, session }) => [
    ...['run', '--format', 'json', '--auto'],
    ...option('--model', entry.model),
    ...(session === undefined ? ['--title', 'Qanat'] : ['--session', session]),
    ...entry.args,
  ],

  reader: (report) => (event) => {
    report.session ??= event.sessionID;
    if (event.type === 'step_start') Object.assign(report, { answer: '', end: undefined });
    if (event.type === 'text') {
      report.answer += event.part.text;
      report.show({ role: 'model', text: event.part.text });
    }
    if (event.type === 'tool_use') {
      const { tool: name, state } = event.part;
      const role = state.status === 'completed' ? 'result' : 'error';
      report.show({ role: 'call', name, text: JSON.stringify(state.input ?? {}) });
      report.show({ role, name, text: state.error ?? state.output ?? '' });
      if (role === 'result' && state.input?.filePath && /^(edit|write)$/.test(name))
        report.files.push(state.input.filePath);
    }
    if (event.type === 'step_finish') {
      const { reason, tokens, cost: usd } = event.part;
      const { read: cached = 0, write: written = 0 } = tokens.cache ?? {};
      const [input, output] = [tokens.input + cached + written, tokens.output + (tokens.reasoning ?? 0)];
      report.usage = addUsage(report.usage, { input, cached, written, output, usd });
      // When an edit is refused, its last step ends with `tool-calls`.
      if (reason === 'stop') report.end = {};
    }
    if (event.type === 'error') {
      const { message = event.error.name, statusCode } = event.error.data ?? {};
      report.end = { error: statusCode ? `${message} (HTTP ${statusCode})` : message };
    }
  },
};
