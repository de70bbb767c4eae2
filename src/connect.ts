import type { ConnectionLike } from '@temporalio/client';
import { type Endpoint, routingFrom } from './client/connection/endpoint.ts';
import { openClient } from './client/connection/open.ts';
import { type Connector, ReconnectingClient } from './client/connection/reconnecting-client.ts';
import { dataConverter } from './client/payloads/converter.ts';
import { Qanat } from './client/qanat.ts';
import { Client } from './client/sdk.ts';
import { QanatError } from './common/errors.ts';
import { resolveEndpoint } from './embedded/endpoint.ts';
import { ServerMonitor } from './embedded/monitor.ts';
import { findProject, type Project } from './project/project.ts';

export interface ConnectOptions {
  /** A folder of the project. By default, the current one. */
  root?: string;
  /** A Temporal client whose connection, namespace and interceptors are to be used. It stays open. */
  client?: Client;
  /** A connection to use. It stays open. */
  connection?: ConnectionLike;
  /** `host:port`, in place of `TEMPORAL_ADDRESS`. */
  address?: string;
  /** `TEMPORAL_NAMESPACE`, or else `default`. */
  namespace?: string;
  /** `QANAT_TASK_QUEUE`, or else `qanat`. */
  taskQueue?: string;
}

/**
 * Reaches the server that the options or Temporal's standard variables name, or else the project's embedded server,
 * which it starts if it is not running.
 *
 * @example
 * const qanat = await connect();
 * const result = await qanat.run({ pipeline: 'report', input: { since: 'v1.2' } });
 * await qanat.close();
 */
export async function connect(options: ConnectOptions = {}): Promise<Qanat> {
  const project = findProject(options.root);
  const connection = options.connection ?? options.client?.connection;
  const client = new ReconnectingClient(
    connection ? callersConnection(connection, project, options) : ownConnection(project, options),
  );
  await client.connected();
  return new Qanat(client, project);
}

function variablesFor({ client, address, namespace = client?.options.namespace, taskQueue }: ConnectOptions) {
  const given = Object.entries({
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: namespace,
    QANAT_TASK_QUEUE: taskQueue,
  });
  return { ...process.env, ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) };
}

function callersConnection(connection: ConnectionLike, project: Project, options: ConnectOptions): Connector {
  const { address = "the caller's connection" } = (connection as { options?: { address?: string } }).options ?? {};
  const endpoint: Endpoint = { address, ...routingFrom(variablesFor(options)) };
  const client = new Client({
    connection,
    namespace: endpoint.namespace,
    interceptors: options.client?.options.interceptors,
    dataConverter: dataConverter(endpoint, project),
  });
  return { open: async () => ({ client, endpoint, close: async () => {} }) };
}

function ownConnection(project: Project, options: ConnectOptions): Connector {
  const monitor = new ServerMonitor(project);
  return {
    async open() {
      const env = variablesFor(options);
      if (!env.TEMPORAL_ADDRESS && (options.namespace ?? options.taskQueue))
        throw new QanatError(
          'setup',
          'The embedded server has one namespace and one task queue. Give an `address` too.',
        );
      const endpoint = await resolveEndpoint(project, { env });
      const client = await openClient(endpoint, project);
      return { client, endpoint, close: () => client.connection.close() };
    },
    check: ({ endpoint }) => (endpoint.signingKey ? monitor.check(endpoint) : 'up'),
  };
}
