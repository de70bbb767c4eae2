/** The daemon's dashboard. */
import type { Socket } from 'node:net';
import { type Endpoint, embeddedEndpoint } from '../client/connection/endpoint.ts';
import { type Dashboard, serveDashboard } from '../dashboard/server.ts';
import type { Project } from '../project/project.ts';
import { readServerRecord, type ServerRecord } from '../project/state.ts';
import { openSocketTables, peerOf } from '../system/peers.ts';
import { updateRecord } from './project-server.ts';

interface Daemon {
  /** Starts the server if it is not running. */
  server(): Promise<ServerRecord>;
  /** The owner is looking, so the daemon is not idle. */
  onUse(): void;
}

/** On the same port as last time if that is free, so that open pages and links that were sent still work. */
export async function startDashboard(project: Project, { server, onUse }: Daemon): Promise<Dashboard> {
  const owners = new WeakSet<Socket>();
  let tables: number[] | undefined;

  /** While no daemon runs, another user can take the port and get the token from a browser. It must be of no use to them. */
  function admits(socket: Socket): boolean {
    // Only where the server has a private network is it certain that the system tells the user of a connection.
    if (!owners.has(socket) && !readServerRecord(project)?.shared) {
      tables ??= openSocketTables();
      const uid = peerOf(socket, tables)?.uid;
      if (uid !== process.geteuid?.() && uid !== 0) return false;
    }
    owners.add(socket);
    onUse();
    return true;
  }

  async function connect() {
    const [{ Qanat }, { ReconnectingClient }, { openClient }] = await Promise.all([
      import('../client/qanat.ts'),
      import('../client/connection/reconnecting-client.ts'),
      import('../client/connection/open.ts'),
    ]);
    const isCurrent = ({ address }: Endpoint) => address.endsWith(`:${readServerRecord(project)?.port}`);
    const link = new ReconnectingClient({
      async open() {
        const endpoint = embeddedEndpoint(project, await server());
        const client = await openClient(endpoint, project);
        return { client, endpoint, close: () => client.connection.close() };
      },
      check: ({ endpoint }) => (isCurrent(endpoint) ? 'up' : 'lost'),
    });
    return new Qanat(link, project, false);
  }

  const serve = (port: number) => serveDashboard({ project, host: '127.0.0.1', port, connect, admits });
  const dashboard = await serve(readServerRecord(project)?.dashboardPort ?? 0).catch(() => serve(0));
  updateRecord(project, { dashboardPort: dashboard.port });
  return dashboard;
}
