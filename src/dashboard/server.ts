/** Holds the dashboard's port. Its code is loaded by the first request, so a worker that nobody looks at pays nothing. */
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { DashboardOptions } from './app.ts';

export interface Dashboard {
  port: number;
  close(): void;
}

export async function serveDashboard(options: DashboardOptions): Promise<Dashboard> {
  let listener: Promise<RequestListener> | undefined;
  const server = createServer((request, response) => {
    listener ??= import('./app.ts').then(({ listenerFor }) => listenerFor({ ...options, port }));
    listener.then(
      (handle) => handle(request, response),
      () => {
        listener = undefined;
        response.writeHead(503).end();
      },
    );
  });
  await once(server.listen(options.port, options.host), 'listening');
  // Too many connections at once are no reason to end.
  server.on('error', () => {});
  const { port } = server.address() as AddressInfo;
  return {
    port,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}
