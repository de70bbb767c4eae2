/** Stands in for a coding agent. It notes its arguments and its prompt, prints the file `events`, and runs the file `then`. */
export const player = (root: string): string => `#!/bin/sh
(echo "$@" >> ${root}/starts) 2>/dev/null
cat > prompt
cat ${root}/events
. ${root}/then
`;

const claude = (type: string, more: object) => ({ type, session_id: 's1', ...more });
const says = (id: string, block: object) =>
  claude('assistant', { message: { id, content: [block], usage: { input_tokens: 40, output_tokens: 1 } } });
const step = (reason: string) => ({
  type: 'step_finish',
  part: { reason, cost: 0.25, tokens: { input: 40, output: 4, reasoning: 1, cache: { read: 10, write: 0 } } },
});
const TOKENS = { input_tokens: 100, cached_input_tokens: 20, output_tokens: 10 };

/** For each agent: a run that edits a.txt and answers, what that costs, how it is resumed, and a run with a wrong key. */
export const STREAMS = {
  codex: {
    done: [
      { type: 'thread.started', thread_id: 's1' },
      { type: 'error', message: 'Reconnecting... 1/5' },
      {
        type: 'item.completed',
        item: { type: 'file_change', status: 'completed', changes: [{ path: 'a.txt', kind: 'add' }] },
      },
      { type: 'item.completed', item: { type: 'agent_message', text: 'Fixed.' } },
      { type: 'turn.completed', usage: TOKENS },
    ],
    usage: { ...TOKENS, cost_usd: null },
    resume: 'resume s1 -',
    unauthorised: [{ type: 'turn.failed', error: { message: 'unexpected status 401 Unauthorized' } }],
  },
  'claude-code': {
    done: [
      claude('system', { subtype: 'init' }),
      says('m1', { type: 'text', text: 'I will edit it.' }),
      says('m1', { type: 'tool_use', id: 't1', name: 'Edit', input: { file_path: 'a.txt' } }),
      claude('user', { message: { content: [{ type: 'tool_result', tool_use_id: 't1', content: 'Updated.' }] } }),
      says('m2', { type: 'text', text: 'Fixed.' }),
      claude('result', {
        ...{ subtype: 'success', is_error: false, result: 'Fixed.', total_cost_usd: 0.5, permission_denials: [] },
        usage: { input_tokens: 80, cache_read_input_tokens: 20, output_tokens: 10 },
      }),
    ],
    usage: { ...TOKENS, cost_usd: 0.5 },
    resume: '--resume s1',
    unauthorised: [claude('result', { subtype: 'success', is_error: true, result: 'Invalid API key' })],
  },
  'gemini-cli': {
    done: [
      { type: 'init', session_id: 's1' },
      { type: 'message', role: 'user', content: 'Fix it.' },
      { type: 'message', role: 'assistant', content: 'I will edit it.', delta: true },
      { type: 'tool_use', tool_id: 't1', tool_name: 'write_file', parameters: { file_path: 'a.txt' } },
      { type: 'tool_result', tool_id: 't1', status: 'success' },
      ...['Fix', 'ed.'].map((content) => ({ type: 'message', role: 'assistant', content, delta: true })),
      {
        type: 'result',
        status: 'success',
        stats: { total_tokens: 110, input_tokens: 100, output_tokens: 8, cached: 20 },
      },
    ],
    usage: { ...TOKENS, cost_usd: null },
    resume: '--resume s1',
    unauthorised: [{ type: 'result', status: 'error', error: { message: '[API Error: 401]' } }],
  },
  opencode: {
    done: [
      { type: 'step_start', sessionID: 's1' },
      {
        type: 'tool_use',
        part: { tool: 'edit', state: { status: 'completed', input: { filePath: 'a.txt' }, output: '' } },
      },
      step('tool-calls'),
      { type: 'step_start' },
      { type: 'text', part: { text: 'Fixed.' } },
      step('stop'),
    ],
    usage: { ...TOKENS, cost_usd: 0.5 },
    resume: '--session s1',
    unauthorised: [{ type: 'error', error: { name: 'APIError', data: { message: 'No.', statusCode: 401 } } }],
  },
};
