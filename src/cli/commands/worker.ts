import { isIP } from 'node:net';
import { InvalidArgumentError } from 'commander';
import { messageOf, QanatError } from '../../common/errors.ts';
import { resolveEndpoint } from '../../embedded/endpoint.ts';
import { findProject } from '../../project/project.ts';
import { holdVariables } from '../../project/variables.ts';
import { splitAddress } from '../../triggers/listener.ts';
import { createWorker, installRuntime, log } from '../../worker/index.ts';
import type { CliCommand } from '../command.ts';
import { exitCodeOf, onSignal } from '../signals.ts';

export default {
  examples: ['TEMPORAL_ADDRESS=localhost:7233 qanat worker', 'qanat worker --metrics 127.0.0.1:9464'],
  declare: (command) =>
    command.option('--metrics <address>', "serve Temporal's Prometheus metrics on IP:PORT", bindAddress),
  async run({ metrics }) {
    const project = findProject();
    const endpoint = await resolveEndpoint(project);
    // Any worker of the embedded server may take any step, so they all use one set of variables.
    if (endpoint.signingKey) await holdVariables(project, process.env, true);
    try {
      installRuntime({ metrics });
    } catch (error) {
      if (!metrics) throw error;
      throw new QanatError(
        'setup',
        `Cannot serve metrics on ${metrics} (${messageOf(error)}). Choose another address.`,
      );
    }
    const worker = await createWorker({ project, endpoint, triggers: { log } });

    let draining = false;
    onSignal((signal) => {
      if (draining) return { status: 'cancelled', data: {}, exit: exitCodeOf(signal) };
      draining = true;
      log.info({ signal }, 'Draining. A second signal leaves the steps in flight to the next worker.');
      worker.shutdown();
      return undefined;
    });
    const { address, namespace, taskQueue } = endpoint;
    log.info({ address, namespace, taskQueue, root: project.root, metrics }, 'The worker is running');
    await worker.run();
    log.info('The worker has stopped');
    return { status: 'ok', data: {} };
  },
} satisfies CliCommand<[{ metrics?: string }]>;

function bindAddress(text: string): string {
  const { host = '', port } = splitAddress(text);
  if (!isIP(host) || port > 65_535) throw new InvalidArgumentError('Expected IP:PORT, such as 127.0.0.1:9464.');
  return text;
}
