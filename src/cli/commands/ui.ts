import { spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InvalidArgumentError } from 'commander';
import { externalEndpoint } from '../../client/connection/endpoint.ts';
import { messageOf, QanatError } from '../../common/errors.ts';
import { ownerLink, tokenFor } from '../../dashboard/access.ts';
import { resolveEndpoint } from '../../embedded/endpoint.ts';
import { serverFolder } from '../../embedded/server-version.ts';
import { findProject, type Project } from '../../project/project.ts';
import { openState } from '../../project/state.ts';
import { dim } from '../../render/text.ts';
import { splitAddress } from '../../triggers/listener.ts';
import type { CliCommand } from '../command.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { say } from '../output/streams.ts';
import { onSignal } from '../signals.ts';

type Address = { host: string; port: number };

const ANY_FREE_PORT: Address = { host: '127.0.0.1', port: 0 };
const EVERY_INTERFACE = ['0.0.0.0', '::'];

export default {
  examples: ['qanat ui', 'qanat ui --json', 'TEMPORAL_ADDRESS=temporal:7233 qanat ui --listen 0.0.0.0:8234'],
  declare: (command) => command.option('--listen <address>', 'serve it on HOST:PORT until stopped', address),
  async run({ listen, json }) {
    const project = findProject();
    if (listen || externalEndpoint(process.env)) return serve(project, listen ?? ANY_FREE_PORT);
    const page = new URL((await resolveEndpoint(project)).dashboardUrl as string);
    const url = ownerLink(page.href, tokenFor(project, Number(page.port)));
    if (!json && process.stdout.isTTY) openInBrowser(project, url);
    return linkOutput(url);
  },
} satisfies CliCommand<[{ listen?: Address; json?: boolean }]>;

const linkOutput = (url: string): CommandOutput => ({ status: 'ok', data: { url }, text: `${url}\n` });

async function serve(project: Project, { host, port }: Address): Promise<CommandOutput> {
  const [{ connect }, { Qanat }, { serveDashboard }] = await Promise.all([
    import('../../connect.ts'),
    import('../../client/qanat.ts'),
    import('../../dashboard/server.ts'),
  ]);
  openState(project);
  await project.settings();
  const qanat = new Qanat((await connect()).link, project, false);
  const dashboard = await serveDashboard({ project, host, port, connect: async () => qanat }).catch((error) => {
    throw new QanatError('setup', `Cannot serve the dashboard (${messageOf(error)}). Choose another --listen.`);
  });
  const name = EVERY_INTERFACE.includes(host) ? '127.0.0.1' : host.includes(':') ? `[${host}]` : host;
  say(dim('Serving the dashboard until stopped. Whoever has this link can start any pipeline.'));
  const url = ownerLink(`http://${name}:${dashboard.port}/`, tokenFor(project, dashboard.port));
  return { ...linkOutput(url), after: () => new Promise((stop) => onSignal(() => void stop())) };
}

/** By way of a private file, because other users can read a program's arguments. */
function openInBrowser(project: Project, url: string): void {
  const file = join(serverFolder(project), 'dashboard.html');
  writeFileSync(file, `<!doctype html><meta http-equiv="refresh" content="0; url=${url}">`, { mode: 0o600 });
  const opener = process.platform === 'darwin' ? 'open' : 'xdg-open';
  // Without a browser there is still the link that is printed.
  spawn(opener, [file], { stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref();
}

function address(text: string): Address {
  const { host, port } = splitAddress(text);
  if (!host || port > 65_535) throw new InvalidArgumentError('Expected HOST:PORT, such as 127.0.0.1:8234.');
  return { host, port };
}
