import { expect, test } from '@jest/globals';
import { EmbeddedProject } from '../embedded/embedded-project.ts';
import { until } from '../support/project.ts';

/** Asks the Web UI of the project's own server for its runs, and answers with what came of it. */
const AGENT = `#!/usr/bin/env node
const fs = require('node:fs');
const ask = fetch(fs.readFileSync(0, 'utf8') + '/api/v1/namespaces/default/workflows');
ask.then((reply) => reply.status, (error) => error.cause.code).then((text) => {
  fs.writeFileSync('asked', String(text));
  setInterval(() => {
    if (!fs.existsSync('go')) return;
    console.log(JSON.stringify({ type: 'turn.completed', usage: { input_tokens: 1, output_tokens: 1 } }));
    process.exit();
  }, 20);
});
`;

test('the embedded server refuses a coding agent, and still serves its owner meanwhile', async () => {
  const p = new EmbeddedProject({
    agent: AGENT,
    'qanat.yaml': 'models: {default: {provider: codex, command: ./agent, env: [CODEX_HOME]}}',
    'main.yaml': 'pipeline: main\nsteps: [agent: {prompt: "{ctx.url}"}]',
  });
  await p.cli(['up']);
  const url = new URL(p.status.server!.uiUrl).origin;
  const run = p.cli(['run', 'main.yaml', '-i', `url=${url}`], { env: { CODEX_HOME: p.path('state') } });
  // It has the network: the connection is made, and then closed.
  expect(await until(() => p.has('asked') && p.read('asked'))).toMatch(/^(ECONNRESET|UND_ERR_SOCKET)$/);
  expect((await fetch(`${url}/api/v1/namespaces/default/workflows`)).status).toBe(200);
  expect((await p.cli(['runs'])).stdout).toContain('main');
  p.write({ go: '' });
  expect((await run).code).toBe(0);
});
