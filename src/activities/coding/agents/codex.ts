import { join } from 'node:path';
import { addUsage, type CodingAgent, option } from '../define.ts';

interface Item {
  type: string;
  text?: string;
  message?: string;
  command?: string;
  aggregated_output?: string;
  status?: string;
  changes?: { path: string; kind: string }[];
}

type Event =
  | { type: 'thread.started'; thread_id: string }
  | { type: 'item.started' | 'item.completed'; item: Item }
  | { type: 'turn.completed'; usage: { input_tokens: number; cached_input_tokens?: number; output_tokens: number } }
  | { type: 'turn.failed'; error: { message: string } }
  | { type: 'error'; message: string };

export const codex: CodingAgent<Event> = {
  program: 'codex',
  package: '@openai/codex',
  login: 'Run `codex login`, or set CODEX_API_KEY',
  vendor: 'openai',
  takes: ['reasoning'],
  resumesAnywhere: true,

  state(home, { CODEX_HOME = join(home, '.codex') }) {
    const settings = ['config.toml', 'hooks.json', 'AGENTS.md', 'rules', 'plugins'];
    return { folders: [CODEX_HOME], variables: { CODEX_HOME }, settings };
  },

  // Its own sandbox cannot always start inside another. Each command then fails, and no event says so.
  args: ({ entry, session, reasoning }) => [
    ...['exec', '--json', '--skip-git-repo-check', '--dangerously-bypass-approvals-and-sandbox'],
    ...option('--model', entry.model),
    ...option('--config', reasoning && `model_reasoning_effort="${reasoning === 'off' ? 'none' : reasoning}"`),
    ...entry.args,
    ...option('resume', session),
    '-',
  ],

  reader: (report, before) => (event) => {
    if (event.type === 'thread.started') report.session = event.thread_id;
    if (event.type === 'error') report.show({ role: 'warning', text: event.message });
    if (event.type === 'turn.failed') report.end = { error: event.error.message };
    if (event.type === 'turn.completed') {
      const { input_tokens: input, cached_input_tokens: cached = 0, output_tokens: output } = event.usage;
      // These are the totals of the whole session.
      report.usage = addUsage({ input, cached, written: 0, output }, before, -1);
      report.end = {};
    }
    if (event.type === 'item.started' && event.item.command)
      report.show({ role: 'call', name: 'shell', text: event.item.command });
    if (event.type !== 'item.completed') return;

    const { type, text = '', message = '', aggregated_output = '', status, changes = [] } = event.item;
    if (type === 'agent_message') {
      report.answer = text;
      report.show({ role: 'model', text });
    }
    if (type === 'error') report.show({ role: 'warning', text: message });
    if (type === 'command_execution')
      report.show({ role: status === 'completed' ? 'result' : 'error', name: 'shell', text: aggregated_output });
    for (const { path, kind } of changes) {
      report.show({ role: status === 'completed' ? 'call' : 'error', name: kind, text: path });
      if (status === 'completed') report.files.push(path);
    }
  },
};
