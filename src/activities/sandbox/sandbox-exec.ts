/** The two sandboxes of macOS, as profiles for `sandbox-exec`. In a profile, the last rule that matches decides. */
import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import { supervisorFolders } from '../process/supervisor.ts';
import { type Bounds, envFiles, homeFolder, mayWrite, stateFolder } from './bounds.ts';
import { programFolders, writableFolders } from './environment.ts';
import { cacheFolder, scratchRoot, scriptsFolder, tempFolder, untrustedHome } from './folders.ts';
import { foldersBetween, isWithin, realPath } from './paths.ts';
import { guardedPaths, namedByGitConfig } from './protected-paths.ts';
import { survey } from './survey.ts';

/** The paths for each rule of the operator's profile. */
interface OperatorPaths {
  writable: string[];
  state: string;
  /** The folders in `state` that stay open. */
  own: string[];
  network: boolean;
  /** Of an isolated step: the project, which it may not write in, and the folders of its worktrees, which it may read. */
  isolated?: { root: string; readable: string[] };
}

/** The paths for each rule of the profile for untrusted code. */
interface UntrustedPaths extends Omit<OperatorPaths, 'network'> {
  closed: string[];
  readable: string[];
  scripts: string;
  hidden: string[];
  guarded: string[];
  /** Folders that may not be renamed. */
  ways: string[];
  codingAgent?: Bounds['codingAgent'];
}

type Rule = (action: string, paths: string[], filter?: string) => string;

/** Paths go in as parameters, so that no file's name can become part of the profile. */
function profile(write: (rule: Rule) => string[]): string[] {
  const parameters: string[] = [];
  const rules = write((action, paths, filter = '(subpath $)') => {
    const filters = paths.map((path) => filter.replace('$', `(param "P${parameters.push(path) - 1}")`));
    return filters.length > 0 ? `(${action} ${filters.join(' ')})` : '';
  });
  const text = ['(version 1) (allow default) (deny file-write*)', ...rules].filter(Boolean).join('\n');
  return [...parameters.flatMap((path, index) => ['-D', `P${index}=${path}`]), '-p', text];
}

/** `find` and git may list .qanat/, and git may read what tells it to leave that folder alone. */
const stateRules = (rule: Rule, state: string) => [
  rule('deny file-read-data file-write*', [state]),
  rule('allow file-read-data', [state], '(require-all (subpath $) (vnode-type DIRECTORY))'),
  rule('allow file-read-data', [join(state, '.gitignore'), join(state, '.git')]),
];

/** The network, with what it takes to look up a name and to check a certificate. Other Unix sockets stay closed. */
const agentRules = (rule: Rule, { writable, readable }: NonNullable<Bounds['codingAgent']>) => [
  rule('allow file-read-data file-write*', writable),
  rule('allow file-read-data', readable),
  rule('deny file-write*', readable),
  '(allow network* (local ip) (remote ip)) (allow network-outbound (literal "/private/var/run/mDNSResponder"))',
  '(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))',
];

function operatorProfile({ writable, state, own, network, isolated }: OperatorPaths): string[] {
  return profile((rule) => [
    rule('allow file-write*', ['/dev', ...writable]),
    rule('deny file-write*', isolated ? [isolated.root] : []),
    ...stateRules(rule, state),
    rule('allow file-read-data', isolated?.readable ?? []),
    rule('allow file-read-data file-write*', own),
    network ? '' : '(deny network*)',
  ]);
}

function untrustedProfile(paths: UntrustedPaths): string[] {
  return profile((rule) => [
    '(allow file-write* (regex #"^/dev/(null|zero|tty|stdout|stderr|dtracehelper|fd/[0-9]+)$"))',
    rule('deny file-read-data', paths.closed),
    rule('allow file-read-data', paths.readable),
    rule('allow file-write*', paths.writable),
    ...stateRules(rule, paths.state),
    rule('allow file-read-data file-write*', paths.own),
    rule('allow file-read-data', [paths.scripts, ...(paths.isolated?.readable ?? [])]),
    rule('deny file-read-data file-write*', paths.hidden),
    rule('deny file-write*', paths.guarded),
    rule('deny file-write-unlink', paths.ways, '(literal $)'),
    '(deny network*)',
    // Each of these would have another process act for the command, outside the sandbox.
    '(deny appleevent-send) (deny lsopen) (deny job-creation) (deny mach-lookup)',
    '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
    ...(paths.codingAgent ? agentRules(rule, paths.codingAgent) : []),
    '(deny signal process-info*) (allow signal process-info* (target same-sandbox))',
  ]);
}

/** Both profiles, with a path in every rule, to find out whether this version of macOS accepts them. */
export function sampleProfiles(): string[][] {
  const path = '/private/var/empty';
  const some = [path];
  const common = { writable: some, state: path, own: some };
  return [
    operatorProfile({ ...common, network: false }),
    untrustedProfile({
      ...common,
      closed: some,
      readable: some,
      scripts: path,
      hidden: some,
      guarded: some,
      ways: some,
    }),
  ];
}

let userFolders: string[] | undefined;

/** Apple's `mktemp`, and its launchers of git and Python, use these whatever `$TMPDIR` says. */
export function darwinUserFolders(): string[] {
  userFolders ??= ['DARWIN_USER_TEMP_DIR', 'DARWIN_USER_CACHE_DIR'].map((name) =>
    realPath(execFileSync('/usr/bin/getconf', [name], { encoding: 'utf8' }).trim()),
  );
  return userFolders;
}

const isolationOf = ({ root, worktrees }: Bounds) => worktrees && { root, readable: worktrees.map(dirname) };
const openWorktree = ({ worktrees = [], runDirOnly }: Bounds) => (runDirOnly ? [] : worktrees.slice(0, 1));

/** Nothing in it depends on the run, unless its step is isolated. */
export function operatorSandboxForMac(program: string, bounds: Bounds, temporary: string[]): string[] {
  const { root, settings } = bounds;
  const state = stateFolder(root);
  const writable = [root, '/private/tmp', ...temporary, ...writableFolders(bounds)];
  const own = [scratchRoot(root), cacheFolder(root), ...supervisorFolders(state), ...openWorktree(bounds)];
  const { network } = settings.config.shell;
  return [program, ...operatorProfile({ writable, state, own, network, isolated: isolationOf(bounds) })];
}

export async function wrapUntrustedForMac(program: string, argv: string[], bounds: Bounds): Promise<string[]> {
  const { root, runDir, settings } = bounds;
  const home = realPath(homeFolder(settings));
  const closed = [home, '/Users', '/Volumes', '/private/tmp', '/private/var/run', '/private/var/folders'];
  const programs = programFolders(bounds, (path) => closed.some((folder) => isWithin(folder, path)));
  const found = await survey(bounds);
  const hidden = [...envFiles(bounds), ...found.hidden.map(({ path }) => path)];
  const named = found.repositories.flatMap((each) => namedByGitConfig(join(each, '..'), bounds));
  const paths = [...guardedPaths(bounds), ...named].flatMap(({ path }) => [path, realPath(path)]);
  const guarded = [...new Set([...paths, ...found.repositories])].filter((path) => isWithin(root, path));
  const rules = untrustedProfile({
    closed,
    readable: [root, ...programs],
    writable: mayWrite(root, bounds) ? [root] : [],
    isolated: isolationOf(bounds),
    codingAgent: bounds.codingAgent,
    state: stateFolder(root),
    own: [runDir, tempFolder(bounds), untrustedHome(bounds), ...openWorktree(bounds)],
    scripts: scriptsFolder(bounds),
    hidden,
    guarded,
    ways: [...new Set([root, ...[...guarded, ...hidden].flatMap((path) => foldersBetween(root, path))])],
  });
  return [program, ...rules, ...argv];
}
