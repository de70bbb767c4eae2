/** The checks of `qanat doctor`. One that fails throws the error that a run would meet, which says how to fix it. */
import { tryCoder } from '../activities/coding/check.ts';
import { classify } from '../activities/model/failure.ts';
import { generate } from '../activities/model/generate.ts';
import { chosenCoder, type Model, resolveChain } from '../activities/model/resolve.ts';
import { sandboxWarning } from '../activities/sandbox/confine.ts';
import { findSandbox } from '../activities/sandbox/find.ts';
import { McpServers } from '../activities/tools/mcp/servers.ts';
import { externalEndpoint } from '../client/connection/endpoint.ts';
import { hasPoller } from '../client/inspect/runs.ts';
import { plural } from '../common/text.ts';
import { connect } from '../connect.ts';
import { embeddedStatus } from '../embedded/lifecycle.ts';
import { findServerProgram } from '../embedded/server-version.ts';
import { listPipelines } from '../project/pipelines/registry.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import { say } from './output/streams.ts';

export interface Finding {
  state: 'ok' | 'warning' | 'error';
  message: string;
}

export type Check = [name: string, run: () => Finding | Promise<Finding>];

const OLDEST_NODE = '20.3';
const MODEL_TIMEOUT_MS = 30_000;

const ok = (message: string): Finding => ({ state: 'ok', message });
const warning = (message: string): Finding => ({ state: 'warning', message });
const error = (message: string): Finding => ({ state: 'error', message });

export async function checksFor(project: Project): Promise<Check[]> {
  const always: Check[] = [
    ['node', checkNode],
    ['temporal', () => (externalEndpoint(process.env) ? checkExternal() : checkEmbedded(project))],
    ['settings', () => project.settings().then(() => ok(`The project is ${project.root}`))],
    ['pipelines', () => checkPipelines(project)],
  ];
  const settings = await project.settings().catch(() => undefined);
  if (!settings) return always;
  const { models, mcp_servers } = settings.config;
  const noModel: Check = ['models', () => ok('None is set. Agent steps need one under `models:` in qanat.yaml.')];
  return [
    ...always,
    ['sandbox', () => checkSandbox(settings, project)],
    ...(Object.keys(models).length === 0 ? [noModel] : []),
    ...Object.keys(models).map((name): Check => [`model ${name}`, () => checkModel(name, settings, project)]),
    ...Object.keys(mcp_servers).map((name): Check => [`mcp ${name}`, () => checkServer(name, settings, project)]),
  ];
}

function checkNode(): Finding {
  const { node } = process.versions;
  const isOld = node.localeCompare(OLDEST_NODE, 'en', { numeric: true }) < 0;
  return isOld ? error(`This is Node ${node}. Install ${OLDEST_NODE} or later.`) : ok(node);
}

async function checkExternal(): Promise<Finding> {
  const { link } = await connect();
  const { address, namespace, taskQueue } = (await link.connected()).endpoint;
  const where = `${address}, namespace ${namespace}`;
  if (await link.call(hasPoller)) return ok(`${where}; a worker has polled "${taskQueue}" lately`);
  return warning(`${where}; no worker polls "${taskQueue}". Start one with \`qanat worker\`.`);
}

async function checkEmbedded(project: Project): Promise<Finding> {
  const binary = await findServerProgram(project, process.env, () =>
    say('Installing the Temporal server into your cache.'),
  );
  const { server, worker, log } = embeddedStatus(project);
  const access = server?.shared ? 'encrypted, since other users can reach it' : 'private';
  if (server && worker) return ok(`Embedded and ${access}, at ${server.address}; the Web UI is ${server.uiUrl}`);
  if (server || worker)
    return warning(`Only one of the embedded server and its worker is running. Run \`qanat up\`; its log is ${log}.`);
  return ok(`Embedded; ${binary} starts when a command needs it`);
}

function checkPipelines(project: Project): Finding {
  const { pipelines, broken } = listPipelines(project);
  if (broken.length === 0) return ok(`${plural(pipelines.length, 'pipeline')} in pipelines/`);
  return warning(`${plural(broken.length, 'file')} in pipelines/ cannot run. \`qanat validate\` says why.`);
}

async function checkSandbox(settings: Settings, { root }: Project): Promise<Finding> {
  if (settings.config.shell.sandbox === 'off') return warning('shell.sandbox is off, so untrusted code is refused.');
  const sandbox = await findSandbox(settings.env, root);
  if (sandbox.kind !== 'none') return ok(`${sandbox.kind}, ${sandbox.program}`);
  const advice = await sandboxWarning(settings, root);
  return advice ? warning(advice) : error(`shell.sandbox is required, but ${sandbox.reason}. ${sandbox.advice}.`);
}

/** Only a real request shows that the address, the key and the model's name are all right. */
async function checkModel(name: string, settings: Settings, { root }: Project): Promise<Finding> {
  const coder = chosenCoder({ identity: 'default', model: name }, settings);
  if (coder) return ok(`${await tryCoder(coder, settings, root)} answers`);
  const [model] = resolveChain({ identity: 'default', model: name }, settings) as [Model];
  try {
    const prompt = [{ role: 'user' as const, content: [{ type: 'text' as const, text: 'Say OK.' }] }];
    const options = { prompt, maxOutputTokens: 16, abortSignal: AbortSignal.timeout(MODEL_TIMEOUT_MS) };
    await generate(model, { options, streams: false }, settings, { content: [] });
  } catch (thrown) {
    throw classify(thrown, model).error;
  }
  return ok(`${model.model} answers`);
}

async function checkServer(name: string, settings: Settings, { root }: Project): Promise<Finding> {
  const servers = new McpServers(root);
  return ok(plural((await servers.toolsOf(name, settings).finally(() => servers.close())).length, 'tool'));
}
