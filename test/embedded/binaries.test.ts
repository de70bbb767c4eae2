import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { sha256 } from '../../src/system/hash.ts';
import { archiveInstaller, fillCache } from '../../src/system/programs/cache.ts';
import { findBubblewrap, findTemporal } from '../../src/system/programs/find.ts';
import { scratchFolder } from '../support/folders.ts';

const PROGRAM = '#!/bin/sh\n';
/** A conda client that notes its call and makes the program where it is told to. */
const installer = (program: string, prefix: string) => `#!/bin/sh
PATH=/usr/bin:/bin; echo "$*" >> "$HOME/calls"
mkdir -p "${prefix}/bin"; echo '#!/bin/sh' > "${prefix}/bin/${program}"; chmod +x "${prefix}/bin/${program}"`;
const BROKEN = '#!/bin/sh\necho "$*" >> "$HOME/calls"; echo "no route to the channel" >&2; exit 1';

function machine(files: Record<string, string> = {}) {
  const home = scratchFolder(files);
  const calls = () =>
    existsSync(join(home, 'calls')) ? readFileSync(join(home, 'calls'), 'utf8').trim().split('\n') : [];
  return { home, calls, env: { HOME: home, PATH: join(home, 'bin') } };
}

let download: jest.Spied<typeof fetch>;
beforeEach(() => {
  download = jest.spyOn(globalThis, 'fetch').mockRejectedValue(new Error('offline'));
});
afterEach(() => download.mockRestore());

test('QANAT_TEMPORAL_BIN comes before PATH, and a wrong one is not passed over', async () => {
  const { home, env } = machine({ 'bin/temporal': PROGRAM, mine: PROGRAM });
  expect(await findTemporal(env)).toBe(join(home, 'bin/temporal'));
  expect(await findTemporal({ ...env, QANAT_TEMPORAL_BIN: join(home, 'mine') })).toBe(join(home, 'mine'));
  await expect(findTemporal({ ...env, QANAT_TEMPORAL_BIN: home })).rejects.toMatchObject({
    kind: 'setup',
    message: expect.stringContaining(`QANAT_TEMPORAL_BIN is ${home}`),
  });
});

test.each([
  ['micromamba', '$5'],
  ['conda', '$5'],
  ['pixi', '$PIXI_HOME'],
])('%s fills the cache once, however many ask at once', async (client, prefix) => {
  const { home, env, calls } = machine({ [`bin/${client}`]: installer('temporal', prefix) });
  const found = await Promise.all([findTemporal(env), findTemporal(env), findTemporal(env)]);
  found.push(await findTemporal({ HOME: home }));
  expect(new Set(found)).toEqual(new Set([join(home, '.cache/qanat/programs/temporal/bin/temporal')]));
  expect(calls()).toEqual([expect.stringMatching(/--channel conda-forge temporalio-cli=\d+\.\d+\.\d+$/)]);
});

test("Temporal's own release is tried when conda fails, and installed only if it has its checksum", async () => {
  const { home, env } = machine({ 'bin/conda': BROKEN, 'packed/temporal': '#!/bin/sh\necho downloaded' });
  const archive = execFileSync('tar', ['-cz', '-C', join(home, 'packed'), 'temporal']);
  download.mockImplementation(async () => new Response(archive));
  await expect(findTemporal(env)).rejects.toThrow('github.com: the download does not have the expected SHA-256');
  await fillCache('temporal', [archiveInstaller('http://127.0.0.1/a', sha256(archive), 'temporal')], env);
  expect(execFileSync(await findTemporal(env), { encoding: 'utf8' })).toBe('downloaded\n');
});

test('when nothing works, the error gives each reason and says what to install', async () => {
  await expect(findTemporal(machine({ 'bin/conda': BROKEN }).env)).rejects.toMatchObject({
    kind: 'setup',
    message: expect.stringMatching(/no route to the channel; .*offline.*Install it.*QANAT_TEMPORAL_BIN/),
  });
});

test('bubblewrap is installed the same way, and a failure is not tried again at the next start', async () => {
  const onLinux = process.platform === 'linux';
  const working = machine({ 'bin/micromamba': installer('bwrap', '$5') });
  expect(await findBubblewrap(working.env)).toEqual(onLinux ? expect.stringContaining('/bin/bwrap') : undefined);

  const { env, calls } = machine({ 'bin/micromamba': BROKEN });
  expect([await findBubblewrap(env), await findBubblewrap(env)]).toEqual([undefined, undefined]);
  expect(calls()).toHaveLength(onLinux ? 1 : 0);
});
