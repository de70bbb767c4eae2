import { existsSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join, resolve } from 'node:path';
import { own } from '../../common/json.ts';
import type { Settings } from '../../project/settings.ts';
import { refuseLost } from '../../project/variables.ts';
import { type Bounds, homeFolder } from './bounds.ts';
import { isWithin, realPath } from './paths.ts';

const BASIC = ['PATH', 'LANG', 'LANGUAGE', 'LC_ALL', 'LC_COLLATE', 'LC_CTYPE', 'LC_MESSAGES', 'TZ', 'TERM'];
const USER = ['HOME', 'USER', 'LOGNAME', 'SHELL', 'TMPDIR'];
const PROXIES = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY', 'http_proxy', 'https_proxy', 'no_proxy'];
const CERTIFICATES = [
  'SSL_CERT_FILE',
  'SSL_CERT_DIR',
  'NODE_EXTRA_CA_CERTS',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'REQUESTS_CA_BUNDLE',
];
export const NETWORK_VARIABLES = [...PROXIES, ...CERTIFICATES];
/** What a trusted command gets without its being named. */
export const AMBIENT = [...BASIC, ...USER, ...NETWORK_VARIABLES];
const DEFAULT_PATH = '/usr/local/bin:/usr/bin:/bin';
/** What the programs in a `bin` or `shims` folder need from beside it. The rest, as in ~/.cargo, may hold keys. */
const TOOLCHAIN_PARTS = ['lib', 'libexec', 'include', 'versions', 'installs'];

/** Those of the named variables that are set. Throws `setup` if the run has lost one. */
export function variablesNamed({ env, lost }: Settings, names: readonly string[]): Record<string, string> {
  refuseLost(lost, names);
  return Object.fromEntries(
    names.flatMap((name) => {
      const value = own(env, name);
      return value === undefined ? [] : [[name, value]];
    }),
  );
}

/** What any program needs in order to run, and for trusted ones to reach the network. It holds no key. */
export function basicEnvironment(settings: Settings, untrusted: boolean): Record<string, string> {
  const names = untrusted ? BASIC : AMBIENT;
  return { PATH: DEFAULT_PATH, ...variablesNamed(settings, names) };
}

/** The folders outside the project that `shell.writable` opens. */
export function writableFolders({ root, settings }: Pick<Bounds, 'root' | 'settings'>): string[] {
  return settings.config.shell.writable
    .map((path) =>
      resolve(
        root,
        path.replace(/^~(?=\/|$)/, () => homeFolder(settings)),
      ),
    )
    .filter((path) => !isWithin(root, path))
    .map(realPath);
}

/** The folders outside the project that the programs on PATH need, of those that `isCovered` says are out of sight. */
export function programFolders({ root, settings }: Bounds, isCovered: (path: string) => boolean): string[] {
  const home = homeFolder(settings);
  const onPath = (settings.env.PATH ?? '').split(delimiter).filter((folder) => isAbsolute(folder));
  const folders = [...onPath, dirname(process.execPath)]
    .map((folder) => resolve(folder))
    .filter((folder) => isCovered(folder) && !isWithin(root, folder) && existsSync(folder))
    .flatMap((folder) => [folder, realPath(folder)])
    .flatMap((folder) => [folder, ...TOOLCHAIN_PARTS.map((part) => join(dirname(folder), part))])
    .filter((folder) => ![home, root, '/tmp'].some((kept) => isWithin(folder, kept)) && !isWithin(root, folder));
  return [...new Set(folders)].filter((folder) => isCovered(folder) && existsSync(folder));
}
