import type { ConnectionLike } from '@temporalio/client';
import { type Endpoint, embeddedEndpoint, placeIn } from './client/connection/endpoint.ts';
import { openClient } from './client/connection/open.ts';
import { type OpenConnection, ReconnectingClient, type Server } from './client/connection/reconnecting-client.ts';
import { dataConverter } from './client/payloads/converter.ts';
import { Qanat } from './client/qanat.ts';
import { Client } from './client/sdk.ts';
import { QanatError } from './common/errors.ts';
import { resolveEndpoint } from './embedded/endpoint.ts';
import { findProject, type Project } from './project/project.ts';
import { readServerRecord } from './project/state.ts';
import { isRunning } from './system/processes.ts';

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
 * which it starts if need be.
 *
 * @example
 * const qanat = await connect();
 * const result = await qanat.run({ pipeline: 'report', input: { since: 'v1.2' } });
 * await qanat.close();
 */
export async function connect(options: ConnectOptions = {}): Promise<Qanat> {
  const project = findProject(options.root);
  const connection = options.connection ?? options.client?.connection;
  const link = new ReconnectingClient(connection ? borrowed(connection, project, options) : dialled(project, options));
  await link.connected();
  return new Qanat(link, project);
}

function variablesFor({ client, address, namespace = client?.options.namespace, taskQueue }: ConnectOptions) {
  const given = Object.entries({
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: namespace,
    QANAT_TASK_QUEUE: taskQueue,
  });
  return { ...process.env, ...Object.fromEntries(given.filter(([, value]) => value !== undefined)) };
}

function borrowed(connection: ConnectionLike, project: Project, options: ConnectOptions): Server {
  const { address = "the caller's connection" } = (connection as { options?: { address?: string } }).options ?? {};
  const endpoint: Endpoint = { address, ...placeIn(variablesFor(options)) };
  const client = new Client({
    connection,
    namespace: endpoint.namespace,
    interceptors: options.client?.options.interceptors,
    dataConverter: dataConverter(endpoint, project),
  });
  return { dial: async () => ({ client, endpoint, close: async () => {} }) };
}

function dialled(project: Project, options: ConnectOptions): Server {
  return {
    async dial() {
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
    check: (line) => (line.endpoint.signingKey ? checkEmbedded(project, line) : 'up'),
  };
}

/** The worker's process brings the server back by itself, so it is the one to look for. */
function checkEmbedded(project: Project, { endpoint }: OpenConnection): 'up' | 'stopped' | 'lost' {
  const record = readServerRecord(project);
  if (!record?.daemon) return 'stopped';
  return isRunning(record.daemon) && embeddedEndpoint(project, record).address === endpoint.address ? 'up' : 'lost';
}
