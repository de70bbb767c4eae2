import { readFileSync } from 'node:fs';
import type { TLSConfig } from '@temporalio/client';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Project } from '../../project/project.ts';
import type { Settings } from '../../project/settings.ts';
import { ownerKey, readServerRecord, type ServerRecord } from '../../project/state.ts';
import { DEFAULT_TASK_QUEUE } from '../../protocol/request.ts';

/** A Temporal server, with the namespace and the task queue to use. */
export interface Endpoint {
  /** `host:port`. */
  address: string;
  namespace: string;
  taskQueue: string;
  tls?: TLSConfig | boolean;
  apiKey?: string;
  /** gRPC headers. */
  metadata?: Record<string, string>;
  /** The Web UI, without a final slash. */
  uiUrl?: string;
  /** The embedded worker's dashboard, without a final slash. */
  dashboardUrl?: string;
  /** Set for the embedded server, where only payloads signed with it are the owner's. */
  signingKey?: string;
  /** An embedded server that other users of the machine can reach, since it has no private network. */
  shared?: boolean;
}

type Variables = Settings['env'];

const HEADER_PREFIX = 'TEMPORAL_GRPC_META_';

/** The server that Temporal's standard variables name. Undefined without `TEMPORAL_ADDRESS`. */
export function externalEndpoint(env: Variables): Endpoint | undefined {
  const address = env.TEMPORAL_ADDRESS?.trim();
  if (!address) return undefined;
  const port = /^(?:[\w.-]+|\[[\da-f:.]+\])(?::(\d+))?$/i.exec(address);
  if (!port || Number(port[1]) > 65_535)
    throw new QanatError(
      'setup',
      `TEMPORAL_ADDRESS is ${JSON.stringify(address)}. Write host:port, as in localhost:7233.`,
    );
  const headers = Object.entries(env)
    .filter(([name, value]) => name.startsWith(HEADER_PREFIX) && value)
    .map(([name, value]) => [name.slice(HEADER_PREFIX.length).toLowerCase().replaceAll('_', '-'), value]);
  return {
    address: port[1] ? address : `${address}:7233`,
    ...routingFrom(env),
    tls: readTls(env),
    apiKey: env.TEMPORAL_API_KEY || undefined,
    metadata: Object.fromEntries(headers),
  };
}

/** The settings that still apply when a caller brings its own connection. */
export function routingFrom(env: Variables): Pick<Endpoint, 'namespace' | 'taskQueue' | 'uiUrl'> {
  return {
    namespace: env.TEMPORAL_NAMESPACE || 'default',
    taskQueue: env.QANAT_TASK_QUEUE || DEFAULT_TASK_QUEUE,
    uiUrl: env.QANAT_UI_URL?.replace(/\/+$/, '') || undefined,
  };
}

export function embeddedEndpoint(project: Project, record: ServerRecord): Endpoint {
  const { port, uiPort, shared } = record;
  return {
    address: `127.0.0.1:${port}`,
    namespace: 'default',
    taskQueue: DEFAULT_TASK_QUEUE,
    uiUrl: `http://127.0.0.1:${uiPort}`,
    dashboardUrl: dashboardUrlOf(record),
    signingKey: ownerKey(project),
    shared,
  };
}

export function dashboardUrlOf(record: ServerRecord | undefined): string | undefined {
  return record?.dashboardPort ? `http://127.0.0.1:${record.dashboardPort}` : undefined;
}

/** The signing key, also for an endpoint that reaches the embedded server by its address or a caller's connection. */
export function signingKeyOf(endpoint: Endpoint, project: Project, namespaceId?: string): string | undefined {
  if (endpoint.signingKey) return endpoint.signingKey;
  const record = readServerRecord(project);
  if (namespaceId && namespaceId === record?.namespaceId) return ownerKey(project);
  const embedded = record?.server && isLoopback(endpoint.address) && endpoint.address.endsWith(`:${record.port}`);
  return embedded ? ownerKey(project) : undefined;
}

export function isShared(endpoint: Endpoint, project: Project): boolean {
  return endpoint.shared ?? Boolean(signingKeyOf(endpoint, project) && readServerRecord(project)?.shared);
}

export function isLoopback(address: string): boolean {
  return /^(127\.0\.0\.1|localhost|\[::1\]):/.test(address);
}

/** Undefined leaves it to the SDK, which turns TLS on for an API key. */
function readTls(env: Variables): Endpoint['tls'] {
  const wanted = env.TEMPORAL_TLS?.toLowerCase();
  if (wanted === 'false' || wanted === '0') return false;
  if (wanted && wanted !== 'true' && wanted !== '1')
    throw new QanatError('setup', `TEMPORAL_TLS is ${JSON.stringify(env.TEMPORAL_TLS)}. Write true or false.`);

  const [crt, key, ca] = ['CLIENT_CERT', 'CLIENT_KEY', 'SERVER_CA_CERT'].map((name) =>
    readPem(env, `TEMPORAL_TLS_${name}`),
  );
  if (!crt !== !key)
    throw new QanatError(
      'setup',
      'A client certificate needs both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH (or their _DATA forms).',
    );
  const serverNameOverride = env.TEMPORAL_TLS_SERVER_NAME || undefined;
  if (!crt && !ca && !serverNameOverride) return wanted ? true : undefined;
  return { clientCertPair: crt && key && { crt, key }, serverRootCACertificate: ca, serverNameOverride };
}

function readPem(env: Variables, name: string): Buffer | undefined {
  const [path, data] = [env[`${name}_PATH`], env[`${name}_DATA`]];
  if (path && data) throw new QanatError('setup', `Both ${name}_PATH and ${name}_DATA are set. Keep one.`);
  if (!path) return data ? Buffer.from(data) : undefined;
  try {
    return readFileSync(path);
  } catch (error) {
    throw new QanatError('setup', `${name}_PATH cannot be read: ${messageOf(error)}`);
  }
}
