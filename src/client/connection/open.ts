import { messageOf, QanatError } from '../../common/errors.ts';
import type { Project } from '../../project/project.ts';
import { dataConverter } from '../payloads/converter.ts';
import { Client, Connection } from '../sdk.ts';
import { retryUntilClosed } from '../temporal-internals.ts';
import { type Endpoint, isLoopback } from './endpoint.ts';
import { GRPC, grpcCodeOf } from './errors.ts';

const CONNECT_TIMEOUT_MS = 5_000;
/** The embedded server has just been seen running, so there a delay only means a busy machine. */
const EMBEDDED_TIMEOUT_MS = 30_000;

/** What a client's `Connection` and a worker's `NativeConnection` are both made from. */
export function connectionOptions({ address, tls, apiKey, metadata }: Endpoint) {
  return { address, tls, apiKey, metadata };
}

/** A client that has reached the server. Close it with `client.connection.close()`. */
export async function openClient(endpoint: Endpoint, project: Project): Promise<Client> {
  const converter = dataConverter(endpoint, project);
  const connection = await openConnection(endpoint);
  return new Client({ connection, namespace: endpoint.namespace, dataConverter: converter });
}

/** Throws `setup`, within seconds, unless the server answers and knows the namespace. */
export async function openConnection(endpoint: Endpoint): Promise<Connection> {
  let connection: Connection | undefined;
  try {
    connection = Connection.lazy({
      ...connectionOptions(endpoint),
      connectTimeout: endpoint.signingKey ? EMBEDDED_TIMEOUT_MS : CONNECT_TIMEOUT_MS,
      interceptors: [retryUntilClosed],
      channelArgs: {
        // gRPC's default backoff grows to two minutes, and a client would wait that long after the server is back.
        'grpc.initial_reconnect_backoff_ms': 100,
        'grpc.max_reconnect_backoff_ms': 1_000,
        'grpc.enable_http_proxy': isLoopback(endpoint.address) ? 0 : 1,
      },
    });
    await connection.ensureConnected();
    if (!endpoint.signingKey) await checkNamespace(connection, endpoint);
    return connection;
  } catch (error) {
    await connection?.close();
    throw error instanceof QanatError ? error : connectionError(endpoint, error);
  }
}

async function checkNamespace(connection: Connection, { address, namespace }: Endpoint): Promise<void> {
  try {
    await connection.withDeadline(Date.now() + CONNECT_TIMEOUT_MS, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
  } catch (error) {
    // Credentials may allow starting runs but not describing the namespace.
    if (grpcCodeOf(error) === GRPC.permissionDenied) return;
    if (grpcCodeOf(error) !== GRPC.notFound) throw error;
    throw new QanatError(
      'setup',
      `The Temporal server at ${address} has no namespace ${JSON.stringify(namespace)}. Create it, or set TEMPORAL_NAMESPACE.`,
    );
  }
}

function connectionError({ address, signingKey }: Endpoint, error: unknown): QanatError {
  const cause = (error as Error).cause ?? error;
  const refused = grpcCodeOf(cause) === GRPC.unauthenticated || grpcCodeOf(cause) === GRPC.permissionDenied;
  const advice = signingKey
    ? 'Run `qanat down` and try again.'
    : 'Check that it is running and whether it expects TLS, or unset TEMPORAL_ADDRESS to use the embedded server.';
  const message = refused
    ? `The Temporal server at ${address} refused the credentials (${messageOf(cause)}). Check TEMPORAL_API_KEY and TEMPORAL_TLS_*.`
    : `The Temporal server at ${address} does not answer (${messageOf(cause)}). ${advice}`;
  return new QanatError('setup', message, {}, { cause });
}
