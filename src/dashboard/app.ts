/** The dashboard's routes. Its pages and scripts are the same for everyone, and all data needs the token or a link. */
import { readFile } from 'node:fs/promises';
import type { RequestListener } from 'node:http';
import type { Socket } from 'node:net';
import { basename } from 'node:path';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import { compress } from 'hono/compress';
import { etag } from 'hono/etag';
import { HTTPException } from 'hono/http-exception';
import type { Qanat } from '../client/qanat.ts';
import { type Fault, messageOf, QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import { isFromAnotherSite } from '../system/cross-site.ts';
import { packageFile } from '../system/installation.ts';
import { hasToken, tokenFor } from './access.ts';
import { answerRoutes } from './answers.ts';
import { page } from './page.ts';
import { pipelineRoutes } from './pipelines.ts';
import { runRoutes } from './runs.ts';
import type { ProjectView } from './views.ts';

const MAX_BODY_BYTES = 16 * 1024 * 1024;
const ASSET_TYPES: Record<string, string> = { js: 'text/javascript', css: 'text/css', svg: 'image/svg+xml' };

const HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'x-robots-tag': 'noindex',
  'cache-control': 'no-store',
};

export interface DashboardOptions {
  project: Project;
  host: string;
  /** 0 for any that is free. */
  port: number;
  /** Called once. The runs that this client starts must not get the variables of this process. */
  connect(): Promise<Qanat>;
  /** Hears of each request that has the token, and may still refuse it. */
  admits?(socket: Socket): boolean;
}

export async function listenerFor({
  project,
  host,
  port,
  connect,
  admits,
}: DashboardOptions): Promise<RequestListener> {
  const qanat = await connect();
  const token = tokenFor(project, port);
  const app = new Hono<{ Bindings: HttpBindings }>();
  let publicUrl: string | undefined;

  app.use(async (c, next) => {
    for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
    // While qanat.yaml has a mistake, the last good address stands.
    publicUrl = await project.settings().then(
      ({ config }) => config.ui.public_url,
      () => publicUrl,
    );
    if (!isFromAnotherSite(c.env.incoming, ['localhost', host.toLowerCase()], publicUrl)) return next();
    return c.text('Open the address that `qanat ui` prints, or name this one as `ui.public_url` in qanat.yaml.\n', 403);
  });

  app.get('/assets/:file{(?:main|answer)\\.js|style\\.css|icon\\.svg}', compress(), etag(), async (c) => {
    const file = c.req.param('file');
    const type = `${ASSET_TYPES[file.split('.')[1] as string]}; charset=utf-8`;
    const text = await readFile(packageFile(`dist/dashboard/assets/${file}`), 'utf8');
    return c.body(text, 200, { 'content-type': type, 'cache-control': 'no-cache' });
  });
  app.route('/answer', answerRoutes(qanat));

  app.use('/api/*', async (c, next) => {
    if (hasToken(c.req.header('authorization'), token) && (admits?.(c.env.incoming.socket) ?? true)) return next();
    const error: Fault = { kind: 'denied', message: 'Open the link that `qanat ui` prints.' };
    return c.json({ error }, 401);
  });
  app.use('/api/*', bodyLimit({ maxSize: MAX_BODY_BYTES }));
  app.get('/api/project', (c) => c.json({ name: basename(project.root) } satisfies ProjectView));
  app.route('/api', runRoutes(qanat));
  app.route('/api/pipelines', pipelineRoutes(qanat));

  for (const path of ['/', '/runs/:id', '/pipelines', '/pipelines/:name'])
    app.get(path, (c) => c.html(page('main', '/')));

  app.onError((error, c) => {
    if (error instanceof HTTPException)
      return c.json({ error: { kind: 'invalid', message: error.message } }, error.status);
    const fault: Fault = error instanceof QanatError ? error.fault : { kind: 'setup', message: messageOf(error) };
    return c.json({ error: fault }, fault.kind === 'setup' ? 503 : 400);
  });
  // The process may be a worker, and its `Request` and `Response` are used for model calls too.
  return getRequestListener(app.fetch, { overrideGlobalObjects: false });
}
