import { join } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import { type Bounds, homeFolder } from './bounds.ts';
import { SEEN_AT, wrapTrusted, wrapUntrusted } from './bubblewrap.ts';
import { basicEnvironment, variablesNamed, writableFolders } from './environment.ts';
import { findSandbox, type Sandbox } from './find.ts';
import { sandboxFolders } from './folders.ts';
import { isWithin } from './paths.ts';
import { wrapForMac } from './sandbox-exec.ts';

interface Confined {
  argv: string[];
  env: Record<string, string>;
  sandboxed: boolean;
}

const INSTALL = 'Install bubblewrap where it may create namespaces, then restart the worker';
let warned = false;

/** What to tell the operator when `shell.sandbox: auto` finds no sandbox. */
export async function sandboxWarning({ config, env }: Settings, root: string): Promise<string | undefined> {
  if (config.shell.sandbox !== 'auto') return undefined;
  const sandbox = await findSandbox(env, root);
  if (sandbox.kind !== 'none') return undefined;
  return `Commands run without a sandbox: ${sandbox.reason}. ${INSTALL}. To do without, set shell.sandbox to off in qanat.yaml.`;
}

async function sandboxFor({ root, settings, untrusted }: Bounds): Promise<Sandbox> {
  const mode = settings.config.shell.sandbox;
  const sandbox: Sandbox =
    mode === 'off'
      ? { kind: 'none', reason: 'shell.sandbox is off in qanat.yaml' }
      : await findSandbox(settings.env, root);
  if (sandbox.kind !== 'none') return sandbox;
  if (untrusted) {
    const advice = mode === 'off' ? 'Set it to auto' : INSTALL;
    throw new QanatError('denied', `Untrusted code runs only in a sandbox, and ${sandbox.reason}. ${advice}.`);
  }
  if (mode === 'required')
    throw new QanatError('setup', `shell.sandbox is required in qanat.yaml, but ${sandbox.reason}. ${INSTALL}.`);
  if (mode === 'auto' && !warned) {
    warned = true;
    process.stderr.write(`qanat: ${await sandboxWarning(settings, root)}\n`);
  }
  return sandbox;
}

/** The home folder is read-only, so caches go to the sandbox's own folder, unless `shell.writable` opens theirs. */
function cacheVariables(bounds: Bounds, cache: string): Record<string, string> {
  const writable = writableFolders(bounds);
  const isOpen = (name: string) => writable.some((folder) => isWithin(folder, join(homeFolder(bounds.settings), name)));
  return {
    ...(isOpen('.cache') ? {} : { XDG_CACHE_HOME: cache }),
    ...(isOpen('.npm') ? {} : { npm_config_cache: join(cache, 'npm') }),
    ...(isOpen('go') ? {} : { GOMODCACHE: join(cache, 'go-modules') }),
  };
}

/** The command line that runs `argv` within its bounds, and the variables that it starts with. */
export async function confine(argv: string[], bounds: Bounds): Promise<Confined> {
  const { settings, untrusted } = bounds;
  const sandbox = await sandboxFor(bounds);
  const basic = basicEnvironment(settings, untrusted);
  const passed = variablesNamed(settings, settings.config.shell.env);
  if (sandbox.kind === 'none') return { argv, env: { ...basic, ...passed }, sandboxed: false };

  const folders = sandboxFolders(bounds);
  const onMac = sandbox.kind === 'sandbox-exec';
  const { temp, cache, home } = onMac ? folders : SEEN_AT;
  const wrap = onMac ? wrapForMac : untrusted ? wrapUntrusted : wrapTrusted;
  return {
    argv: await wrap(sandbox.program, argv, bounds, folders),
    env: { ...basic, TMPDIR: temp, ...(untrusted ? { HOME: home } : { ...cacheVariables(bounds, cache), ...passed }) },
    sandboxed: true,
  };
}
