/** Programs that Qanat installs for its user, once, outside any project. */
import { execFile } from 'node:child_process';
import { accessSync, constants, mkdtempSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, delimiter, isAbsolute, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { messageOf } from '../../common/errors.ts';
import { sha256 } from '../hash.ts';
import { tryLock } from '../lock.ts';

export type Variables = Readonly<Record<string, string | undefined>>;
/** Puts a program into `bin/` of a folder that does not exist yet. */
type Installer = (prefix: string) => Promise<unknown>;

/** As it is written in download URLs. */
export const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;
const INSTALL_TIMEOUT_MS = 10 * 60_000;

export function cacheFolder(env: Variables): string {
  return join(env.XDG_CACHE_HOME || join(env.HOME || homedir(), '.cache'), 'qanat', 'programs');
}

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** Relative entries are skipped, because they would run any program of that name in the project. */
export function findOnPath(program: string, env: Variables): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter(isAbsolute);
  return folders.map((folder) => join(folder, program)).find(isExecutable);
}

export function findInCache(program: string, env: Variables): string | undefined {
  return [join(cacheFolder(env), program, 'bin', program)].find(isExecutable);
}

/** One installer for each conda client on PATH. */
export function condaInstallers(condaPackage: string, env: Variables): Installer[] {
  const run = (client: string, args: string[], more: Variables = {}) =>
    promisify(execFile)(client, args, { env: { ...env, ...more }, timeout: INSTALL_TIMEOUT_MS, maxBuffer: Infinity });
  const channel = ['--channel', 'conda-forge'];
  const create = (client: string, prefix: string) =>
    run(client, ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', ...channel, condaPackage]);
  const installGlobally = (client: string, prefix: string) =>
    run(client, ['global', 'install', ...channel, condaPackage], { PIXI_HOME: prefix });

  return Object.entries({ micromamba: create, conda: create, pixi: installGlobally }).flatMap(([name, install]) => {
    const client = findOnPath(name, env);
    return client ? [(prefix: string) => install(client, prefix)] : [];
  });
}

/** For a `.tar.gz` that holds the program at its top. */
export function archiveInstaller(url: string, checksum: string, program: string): Installer {
  return async (prefix) => {
    const { host } = new URL(url);
    const response = await fetch(url, { signal: AbortSignal.timeout(INSTALL_TIMEOUT_MS) }).catch((error: Error) => {
      throw new Error(`${host}: ${messageOf(error.cause ?? error)}`);
    });
    if (!response.ok) throw new Error(`${host}: HTTP ${response.status}`);
    const [bin, archive] = [join(prefix, 'bin'), join(prefix, 'archive.tar.gz')];
    const bytes = Buffer.from(await response.arrayBuffer());
    if (sha256(bytes) !== checksum) throw new Error(`${host}: the download does not have the expected SHA-256`);
    await mkdir(bin, { recursive: true });
    await writeFile(archive, bytes);
    await promisify(execFile)('tar', ['-xzf', archive, '-C', bin, program]);
    await rm(archive);
  };
}

/** Tries the installers in turn, unless another process has installed it. Throws with each installer's error. */
export async function fillCache(program: string, installers: Installer[], env: Variables): Promise<string> {
  const cache = cacheFolder(env);
  const take = () => tryLock(join(cache, `${program}.lock`), (socket) => socket.destroy());
  let lock = await take();
  while (!lock) lock = await sleep(200).then(take);
  try {
    const reasons: string[] = [];
    for (const install of installers) {
      if (findInCache(program, env)) break;
      // A conda environment cannot be moved, so it stays where it is made, and a symlink publishes it.
      const attempt = mkdtempSync(join(cache, `${program}-`));
      try {
        await install(join(attempt, 'prefix'));
        accessSync(join(attempt, 'prefix', 'bin', program), constants.X_OK);
        symlinkSync(join(basename(attempt), 'prefix'), join(attempt, 'link'));
        renameSync(join(attempt, 'link'), join(cache, program));
      } catch (error) {
        rmSync(attempt, { recursive: true, force: true });
        reasons.push(messageOf(error).trim().split('\n').at(-1) ?? '');
      }
    }
    const found = findInCache(program, env);
    if (!found) throw new Error(reasons.join('; '));
    return found;
  } finally {
    lock.close();
  }
}
