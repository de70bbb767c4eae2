import { stat, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { messageOf, QanatError } from '../../common/errors.ts';
import {
  ARCHITECTURE,
  archiveInstaller,
  cacheFolder,
  condaInstallers,
  fillCache,
  findInCache,
  findOnPath,
  isExecutable,
  type Variables,
} from './cache.ts';

/** The release that Qanat installs and is tested with, and the version of the server in it. */
export const PINNED_TEMPORAL = { cli: '1.7.0', server: '1.31' };
const PLATFORM = `${process.platform}_${ARCHITECTURE}`;
const TEMPORAL_DOWNLOAD = `https://github.com/temporalio/cli/releases/download/v${PINNED_TEMPORAL.cli}/temporal_cli_${PINNED_TEMPORAL.cli}_${PLATFORM}.tar.gz`;
/** The SHA-256 of each archive of that release. */
const TEMPORAL_CHECKSUMS: Record<string, string> = {
  linux_amd64: '8b5de72e622f4ae062d0d5d948ca398de6212d63b2f25766a1cb810a3dc2d0ed',
  linux_arm64: 'f78d8cf0353b4e04c9024f11e66eaba372f07efe9956de0f41cf03bd31c302f3',
  darwin_amd64: 'a289156e464bdbb667a125b5e94abeab98a74814771ea4828731970cab4e907c',
  darwin_arm64: '88a59ea7b1a51309a873e2a914360865123d5b36528d55f8d7c34c6d79007fda',
};
const RETRY_BUBBLEWRAP_MS = 24 * 60 * 60_000;

/** The Temporal CLI, which holds the embedded server. `onInstall` is called before the wait for a download. */
export async function findTemporal(env: Variables, onInstall?: () => void): Promise<string> {
  const chosen = env.QANAT_TEMPORAL_BIN;
  if (chosen) {
    const file = chosen.includes('/') ? resolve(chosen) : findOnPath(chosen, env);
    if (file && isExecutable(file)) return file;
    throw new QanatError(
      'setup',
      `QANAT_TEMPORAL_BIN is ${chosen}, which is not a program. Set it to the path of the Temporal CLI (temporal), or unset it.`,
    );
  }
  return findOnPath('temporal', env) ?? findInCache('temporal', env) ?? installTemporal(env, onInstall);
}

export async function installTemporal(env: Variables, onInstall?: () => void): Promise<string> {
  onInstall?.();
  try {
    const fromConda = condaInstallers(`temporalio-cli=${PINNED_TEMPORAL.cli}`, env);
    const download = archiveInstaller(TEMPORAL_DOWNLOAD, TEMPORAL_CHECKSUMS[PLATFORM] ?? '', 'temporal');
    return await fillCache('temporal', [...fromConda, download], env);
  } catch (error) {
    throw new QanatError(
      'setup',
      `The embedded server needs the Temporal CLI, which is not on PATH and could not be installed (${messageOf(error)}). ` +
        'Install it (https://docs.temporal.io/cli), set QANAT_TEMPORAL_BIN to its path, or set TEMPORAL_ADDRESS to use ' +
        'a server that is already running.',
    );
  }
}

/** Undefined if it is missing and cannot be installed. An installation that failed is not tried again for a day. */
export async function findBubblewrap(env: Variables): Promise<string | undefined> {
  if (process.platform !== 'linux') return undefined;
  const found = findOnPath('bwrap', env) ?? findInCache('bwrap', env);
  if (found) return found;

  const installers = condaInstallers('bubblewrap', env);
  const note = join(cacheFolder(env), 'bwrap.failed');
  const failed = await stat(note).catch(() => undefined);
  if (installers.length === 0 || (failed && Date.now() - failed.mtimeMs < RETRY_BUBBLEWRAP_MS)) return undefined;
  try {
    return await fillCache('bwrap', installers, env);
  } catch (error) {
    // The cache itself may be what cannot be written.
    await writeFile(note, `${messageOf(error)}\n`).catch(() => {});
    return undefined;
  }
}
