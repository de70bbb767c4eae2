import type { Bounds } from './bounds.ts';

const WRITE = /read-only file system|EROFS|operation not permitted|device or resource busy/i;
const NETWORK =
  /could(n't| not) (resolve|connect)|failed to connect|network is unreachable|name resolution|connection refused|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED/i;
const MACHINE_TEMP = /\/tmp\/.*(no such file|directory nonexistent)|ENOENT.*\/tmp\//i;
const UNSET = /parameter not set|unbound variable/i;

/** Says which setting to change, when a failed command's output suggests that the sandbox stopped it. */
export function sandboxHint(output: string, { root, untrusted, settings }: Bounds): string | undefined {
  if (untrusted) {
    if (![WRITE, NETWORK].some((sign) => sign.test(output))) return undefined;
    return (
      'This is untrusted code. Its sandbox has no network, and lets it write only in the project, run.dir and /tmp, ' +
      "though not to qanat.yaml, pipelines/, .env or git's hooks and config. shell.network and shell.writable do not " +
      'apply to it: do this in a shell step of your own, with a literal command and without `untrusted: true`.'
    );
  }
  if (WRITE.test(output))
    return 'The sandbox allows writes only in the project, run.dir and $TMPDIR. To allow another folder, make it and add it to shell.writable in qanat.yaml.';
  if (MACHINE_TEMP.test(output.replaceAll(root, '.')))
    return "In the sandbox, /tmp is private to the run. To use a folder of the machine's /tmp, add it to shell.writable in qanat.yaml.";
  if (!settings.config.shell.network && NETWORK.test(output))
    return 'The sandbox has no network. To allow it, set shell.network to true in qanat.yaml.';
  if (UNSET.test(output))
    return "Commands get only a basic environment. To pass one of the worker's variables, add it to shell.env in qanat.yaml.";
  return undefined;
}
