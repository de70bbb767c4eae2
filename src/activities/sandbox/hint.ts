import type { Bounds } from './bounds.ts';

const WRITE = /read-only file system|EROFS|operation not permitted|device or resource busy/i;
/** Many programs leave out the system's reason, as git does in "unable to create temporary object directory". */
const FAILED_WRITE =
  /(unable|failed|cannot|can't|could(n't| not)) (to )?(create|write|open|lock|make|save)(?!.*no such file)|read-?only|not write?able|permission denied|EACCES/i;
const OUTSIDE_PATH = /(^|[\s="'>])(\.\.\/|~\/|\$\{?HOME\b|\/(var|srv|opt|etc|mnt|home|Users)\/)/;
const NETWORK =
  /could(n't| not) (resolve|connect)|failed to connect|network is unreachable|name resolution|connection refused|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED/i;
const STATE = /\.qanat(-sandbox)?(?![\w-]|\/(scratch|cache|worktrees)\/)/;
const INTO_ITSELF = /into itself.*\.qanat\/scratch\//;
const PRIVILEGES = /no new privileges|must be setuid|effective uid is not 0|owned by uid 0/i;
const UNSET = /parameter not set|unbound variable/i;

/** Says which setting to change, when a failed command or its output suggests that the sandbox stopped it. */
export function sandboxHint(command: string, output: string, bounds: Bounds): string | undefined {
  if (INTO_ITSELF.test(output))
    return 'run.dir and $TMPDIR are inside the project, in .qanat/. Leave that folder out of the copy, or copy to /tmp.';
  if (bounds.worktrees && WRITE.test(output))
    return "An isolated step can write in its worktree, run.dir and $TMPDIR, but not in the project. The project's large ignored folders, such as node_modules, are in the worktree as links: to build one again, remove it first.";
  if (bounds.untrusted) return untrustedHint(output, bounds);
  if (STATE.test(output))
    return 'The sandbox keeps commands out of .qanat/, but for run.dir and $TMPDIR. Leave that folder out, or set shell.sandbox to off in qanat.yaml.';
  if (PRIVILEGES.test(output))
    return 'No command gains privileges in the sandbox. To use sudo, set shell.sandbox to off in qanat.yaml.';
  if (!bounds.settings.config.shell.network && NETWORK.test(output))
    return 'The sandbox has no network. To allow it, set shell.network to true in qanat.yaml.';
  if (UNSET.test(output))
    return "Commands get only a basic environment. To pass one of the worker's variables, add it to shell.env in qanat.yaml.";
  if (WRITE.test(output) || FAILED_WRITE.test(output) || OUTSIDE_PATH.test(command))
    return 'The sandbox allows writes only in the project, run.dir, $TMPDIR and /tmp. If the command writes in another folder, make it and add it to shell.writable in qanat.yaml.';
  return undefined;
}

function untrustedHint(output: string, { afterWrite, runDirOnly }: Bounds): string | undefined {
  const bounds = `Its sandbox has no network and no shell.env, hides .env* and your home folder, and lets it write only in ${
    runDirOnly
      ? 'run.dir, $TMPDIR and a /tmp of its own.'
      : "the project, run.dir, $TMPDIR and a /tmp of its own, though not to qanat.yaml, pipelines/ or git's hooks and config."
  }`;
  // Its author may not know that it is untrusted, and the lack of any of these can fail it in any words.
  if (afterWrite)
    return `This command is untrusted, because it can run after ${afterWrite}, where a model or untrusted code may write files. ${bounds} If it runs none of those files, give it \`untrusted: false\`.`;
  if (![WRITE, FAILED_WRITE, NETWORK].some((sign) => sign.test(output))) return undefined;
  const advice = runDirOnly
    ? 'A definition sent over MCP can write in the project only if the server was started as `qanat mcp --allow-writes`.'
    : 'shell.network and shell.writable do not apply to it: do this in a shell step of your own, with a literal command and without `untrusted: true`.';
  return `This is untrusted code. ${bounds} ${advice}`;
}
