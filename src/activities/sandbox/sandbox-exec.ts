import { type Bounds, envFiles, guardedPaths, homeFolder, stateFolder } from './bounds.ts';
import { programFolders, writableFolders } from './environment.ts';
import type { Folders } from './folders.ts';
import { foldersBetween, isWithin, realPath } from './paths.ts';
import { survey } from './survey.ts';

/** Wraps a command for macOS. In a profile, the last rule that matches decides. */
export async function wrapForMac(program: string, argv: string[], bounds: Bounds, folders: Folders): Promise<string[]> {
  const { root, runDir, settings, untrusted } = bounds;
  // Paths go in as parameters, so that no file's name can become part of the profile.
  const parameters: string[] = [];
  const rule = (action: string, paths: string[], filter = 'subpath') => {
    const filters = paths.map((path) => `(${filter} (param "P${parameters.push(path) - 1}"))`);
    return filters.length > 0 ? `(${action} ${filters.join(' ')})` : '';
  };
  const own = [runDir, folders.temp, untrusted ? folders.home : folders.cache];
  const home = realPath(homeFolder(settings));
  const closed = [home, '/Users', '/Volumes', '/private/tmp', '/private/var/run', '/private/var/folders'];
  const programs = programFolders(bounds, (path) => closed.some((folder) => isWithin(folder, path)));

  const rules = [
    '(version 1) (allow default) (deny file-write*)',
    '(allow file-write* (regex #"^/dev/(null|zero|tty|stdout|stderr|dtracehelper|fd/[0-9]+)$"))',
    untrusted ? rule('deny file-read-data', closed) + rule('allow file-read-data', [root, ...programs]) : '',
    rule('allow file-write*', untrusted ? [root] : [root, ...writableFolders(bounds)]),
    rule('deny file-read-data file-write*', [stateFolder(root), ...envFiles(bounds)]),
    rule('allow file-read-data file-write*', own),
    untrusted || !settings.config.shell.network ? '(deny network*)' : '',
  ];
  if (untrusted) {
    const { hidden, repositories } = await survey(bounds);
    const concealed = hidden.map(({ path }) => path);
    const guarded = [...guardedPaths(bounds).flatMap(({ path }) => [path, realPath(path)]), ...repositories];
    const ways = [...guarded, ...concealed].flatMap((path) => foldersBetween(root, path));
    rules.push(
      rule('deny file-read-data file-write*', concealed),
      rule('deny file-write*', guarded),
      rule('deny file-write-unlink', [...new Set([root, ...ways])], 'literal'),
      // Each of these would have another process act for the command, outside the sandbox.
      '(deny appleevent-send) (deny lsopen) (deny job-creation) (deny mach-lookup)',
      '(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))',
      '(deny signal process-info*) (allow signal process-info* (target same-sandbox))',
    );
  }
  const defined = parameters.flatMap((path, index) => ['-D', `P${index}=${path}`]);
  return [program, ...defined, '-p', rules.filter(Boolean).join('\n'), ...argv];
}
