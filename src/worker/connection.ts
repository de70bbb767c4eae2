import { NativeConnection, type NativeConnectionOptions } from '@temporalio/worker';
import { type Endpoint, externalEndpoint } from '../client/connection/endpoint.ts';
import { connectionOptions, openConnection } from '../client/connection/open.ts';
import { QanatError } from '../common/errors.ts';

/** A `NativeConnection`. That of another copy of the SDK is of another class. */
interface AnyConnection {
  workflowService: {
    describeNamespace(request: { namespace: string }): Promise<{ namespaceInfo?: { id?: string | null } | null }>;
  };
}

export type GivenConnection = AnyConnection | NativeConnectionOptions;

export async function workerConnection(
  given: GivenConnection | undefined,
  endpoint: Endpoint,
): Promise<NativeConnection> {
  if (given === undefined) return connectTo(endpoint);
  if (given instanceof NativeConnection) return given;
  return 'workflowService' in given ? connectBeside(given, endpoint.namespace) : NativeConnection.connect(given);
}

/** Tries a client's connection first, because its errors say what is wrong. */
async function connectTo(endpoint: Endpoint): Promise<NativeConnection> {
  await (await openConnection(endpoint)).close();
  return NativeConnection.connect(connectionOptions(endpoint));
}

/** A connection lives in the native code of the SDK that made it, and does not tell its address. */
async function connectBeside(foreign: AnyConnection, namespace: string): Promise<NativeConnection> {
  const named = externalEndpoint(process.env);
  const own = named && (await connectTo({ ...named, namespace }));
  if (own && (await namespaceIdOf(own, namespace)) === (await namespaceIdOf(foreign, namespace))) return own;
  await own?.close();
  throw new QanatError(
    'setup',
    "This connection is from another copy of @temporalio/worker than Qanat's, so Qanat needs one of its own. Pass the " +
      'options that you gave NativeConnection.connect as `connection`, or set TEMPORAL_ADDRESS to the same server.',
  );
}

/** Undefined if the credentials do not allow describing the namespace. */
export async function namespaceIdOf(
  { workflowService }: AnyConnection,
  namespace: string,
): Promise<string | undefined> {
  return (
    (await workflowService.describeNamespace({ namespace }).catch(() => undefined))?.namespaceInfo?.id ?? undefined
  );
}
