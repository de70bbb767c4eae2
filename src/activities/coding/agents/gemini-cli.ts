import { join } from 'node:path';
import { type CodingAgent, option } from '../define.ts';

type Failure = { message: string };
type Call = { type: 'tool_use'; tool_id: string; tool_name: string; parameters?: { file_path?: string } };
type Stats = { input_tokens?: number; output_tokens?: number; total_tokens?: number; cached?: number };

type Event =
  | { type: 'init'; session_id: string }
  | { type: 'message'; role: string; content: string }
  | Call
  | { type: 'tool_result'; tool_id: string; status: string; output?: string; error?: Failure }
  | { type: 'error'; message: string }
  | { type: 'result'; status: string; error?: Failure; stats?: Stats };

export const geminiCli: CodingAgent<Event> = {
  program: 'gemini',
  package: '@google/gemini-cli',
  login: 'Log in with `gemini`, or set GEMINI_API_KEY',
  vendor: 'google',

  state: (home, { GEMINI_CLI_HOME = home }) => ({
    folders: [join(GEMINI_CLI_HOME, '.gemini')],
    variables: { GEMINI_CLI_HOME },
    settings: ['settings.json', '.env', 'GEMINI.md', 'extensions', 'commands', 'policies', 'skills'],
  }),

  args: ({ entry, session }) => [
    ...['--output-format', 'stream-json', '--skip-trust', '--approval-mode', 'yolo'],
    ...option('--model', entry.model),
    ...option('--resume', session),
    ...entry.args,
  ],

  reader(report) {
    const calls = new Map<string, Call>();
    // A text comes in pieces. The answer is the one after the last call.
    let text = '';
    const endText = () => {
      if (text !== '') report.show({ role: 'model', text });
      [report.answer, text] = [text, ''];
    };

    return (event) => {
      if (event.type === 'init') report.session = event.session_id;
      if (event.type === 'message' && event.role === 'assistant') text += event.content;
      if (event.type === 'error') report.show({ role: 'warning', text: event.message });
      if (event.type === 'tool_use') {
        endText();
        calls.set(event.tool_id, event);
        report.show({ role: 'call', name: event.tool_name, text: JSON.stringify(event.parameters ?? {}) });
      }
      if (event.type === 'tool_result') {
        const { tool_name: name, parameters } = calls.get(event.tool_id) ?? {};
        const role = event.status === 'success' ? 'result' : 'error';
        report.show({ role, name, text: event.error?.message ?? event.output ?? '' });
        const isEdit = role === 'result' && (name === 'write_file' || name === 'replace');
        if (isEdit && parameters?.file_path) report.files.push(parameters.file_path);
      }
      if (event.type !== 'result') return;
      endText();
      const { input_tokens: input = 0, output_tokens = 0, total_tokens = 0, cached = 0 } = event.stats ?? {};
      // Only the total counts the model's thoughts, which are paid for as output.
      report.usage = { input, cached, written: 0, output: Math.max(output_tokens, total_tokens - input) };
      report.end = { error: event.status === 'success' ? undefined : (event.error?.message ?? event.status) };
    };
  },
};
