import { type Endpoint, externalEndpoint } from '../../client/connection/endpoint.ts';
import { embeddedStatus, up } from '../../embedded/lifecycle.ts';
import { findProject } from '../../project/project.ts';
import { lines, type Text, yellow } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { say } from '../output/streams.ts';
import { onSignal } from '../signals.ts';

export default {
  examples: ['qanat up', 'qanat up --foreground'],
  declare: (command) => command.option('--foreground', 'be the worker, until Ctrl-C or `qanat down`'),
  async run({ foreground }) {
    const project = findProject();
    if (externalEndpoint(process.env))
      say(yellow('TEMPORAL_ADDRESS is set, so other commands will use that server and not this one.'));
    const onReady = (endpoint: Endpoint) => {
      // From here on the embedded service handles the signals itself, and shuts down cleanly.
      onSignal(() => undefined);
      say(whereText(endpoint));
    };
    const endpoint = await up(project, foreground ? { foreground, onReady } : {});
    const { address, namespace, taskQueue: task_queue, uiUrl: ui_url } = endpoint;
    const { server, worker, log } = embeddedStatus(project);
    const data = { address, namespace, task_queue, ui_url, server_pid: server?.pid, worker_pid: worker?.pid, log };
    return { status: 'ok', data, text: !foreground && [whereText(endpoint), '\n'] };
  },
} satisfies CliCommand<[{ foreground?: boolean }]>;

function whereText({ address, namespace, taskQueue, uiUrl }: Endpoint): Text {
  return lines(`Temporal: ${address} (namespace ${namespace}, task queue ${taskQueue})`, `Web UI:   ${uiUrl}`);
}
