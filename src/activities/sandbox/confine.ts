import { join } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { Settings } from '../../project/settings.ts';
import type { Command } from '../effects/work.ts';
import { type Bounds, homeFolder } from './bounds.ts';
import { operatorSandbox, UNTRUSTED_HOME, wrapUntrusted } from './bubblewrap.ts';
import { basicEnvironment, variablesNamed, writableFolders } from './environment.ts';
import { findSandbox, type Sandbox } from './find.ts';
import { cacheFolder, tempFolder, untrustedHome } from './folders.ts';
import { isWithin } from './paths.ts';
import { darwinUserFolders, operatorSandboxForMac, wrapUntrustedForMac } from './sandbox-exec.ts';

let warned = false;

/** What to tell the operator when `shell.sandbox: auto` finds no sandbox. */
export async function sandboxWarning({ config, env }: Settings, root: string): Promise<string | undefined> {
  if (config.shell.sandbox !== 'auto') return undefined;
  const sandbox = await findSandbox(env, root);
  if (sandbox.kind !== 'none') return undefined;
  return `Commands run without a sandbox: ${sandbox.reason}. ${sandbox.advice}. To do without, set shell.sandbox to off in qanat.yaml.`;
}

/** The sandbox that these settings give on this machine. */
export async function configuredSandbox({ config, env }: Settings, root: string): Promise<Sandbox> {
  if (config.shell.sandbox !== 'off') return findSandbox(env, root);
  return { kind: 'none', reason: 'shell.sandbox is off in qanat.yaml', advice: 'Set it to auto' };
}

async function sandboxFor({ root, settings, untrusted, worktrees }: Bounds): Promise<Sandbox> {
  const mode = settings.config.shell.sandbox;
  const sandbox = await configuredSandbox(settings, root);
  if (sandbox.kind !== 'none') return sandbox;
  const { reason, advice } = sandbox;
  if (untrusted) throw new QanatError('denied', `Untrusted code runs only in a sandbox, and ${reason}. ${advice}.`);
  if (worktrees)
    throw new QanatError(
      'denied',
      `Only a sandbox keeps an isolated command in its worktree, and ${reason}. ${advice}.`,
    );
  if (mode === 'required')
    throw new QanatError('setup', `shell.sandbox is required in qanat.yaml, but ${reason}. ${advice}.`);
  if (mode === 'auto' && !warned) {
    warned = true;
    process.stderr.write(`qanat: ${await sandboxWarning(settings, root)}\n`);
  }
  return sandbox;
}

/** The home folder is read-only, so caches go to the sandbox's own folder, unless `shell.writable` opens theirs. */
function cacheVariables(bounds: Bounds, onMac: boolean): Record<string, string> {
  const cache = cacheFolder(bounds.root);
  const writable = writableFolders(bounds);
  const isOpen = (name: string) => writable.some((folder) => isWithin(folder, join(homeFolder(bounds.settings), name)));
  return {
    ...(isOpen('.cache') ? {} : { XDG_CACHE_HOME: cache }),
    ...(isOpen('.npm') ? {} : { npm_config_cache: join(cache, 'npm') }),
    ...(isOpen('go') ? {} : { GOMODCACHE: join(cache, 'go-modules') }),
    // On macOS, Go does not look at XDG_CACHE_HOME.
    ...(!onMac || isOpen('Library/Caches') ? {} : { GOCACHE: join(cache, 'go-build') }),
  };
}

/**
 * How to run `argv` within its bounds, and the variables that it starts with. The operator's commands share a `sandbox`
 * with their supervisor. An untrusted command has one to itself, which is part of its `argv`.
 */
export async function confine(argv: string[], bounds: Bounds): Promise<Pick<Command, 'argv' | 'env' | 'sandbox'>> {
  const { settings, untrusted } = bounds;
  const found = await sandboxFor(bounds);
  const basic = { ...basicEnvironment(settings, untrusted), TMPDIR: tempFolder(bounds) };
  const passed = untrusted ? {} : variablesNamed(settings, settings.config.shell.env);
  if (found.kind === 'none') return { argv, env: { ...basic, ...passed } };

  const { kind, program } = found;
  const onMac = kind === 'sandbox-exec';
  if (untrusted) {
    const wrapped = await (onMac ? wrapUntrustedForMac : wrapUntrusted)(program, argv, bounds);
    return { argv: wrapped, env: { ...basic, HOME: onMac ? untrustedHome(bounds) : UNTRUSTED_HOME } };
  }
  const sandbox = onMac
    ? operatorSandboxForMac(program, bounds, darwinUserFolders())
    : operatorSandbox(program, bounds);
  return { argv, sandbox, env: { ...basic, ...cacheVariables(bounds, onMac), ...passed } };
}
