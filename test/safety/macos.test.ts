/** `sandbox-exec` exists only on macOS, so these tests read the profiles as text. */
import { execFileSync } from 'node:child_process';
import { afterAll, expect, test } from '@jest/globals';
import {
  operatorSandboxForMac,
  sampleProfiles,
  wrapUntrustedForMac,
} from '../../src/activities/sandbox/sandbox-exec.ts';
import { bench, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

const profileIn = (argv: string[]) => argv[argv.indexOf('-p') + 1];

/** What the last rule that names the operation and covers the file says. */
function allows(argv: string[], operation: 'file-read-data' | 'file-write*', file: string): boolean {
  const folderOf = (name: string) => argv.find((word) => word.startsWith(`${name}=`))?.slice(name.length + 1);
  const rule = profileIn(argv)
    .split('\n')
    .filter((line) => line.includes(` ${operation} `) && !line.includes('DIRECTORY'))
    .findLast((line) =>
      [...line.matchAll(/subpath \(param "(\w+)"/g)].some(([, name]) => `${file}/`.startsWith(`${folderOf(name)}/`)),
    );
  return rule ? rule.startsWith('(allow') : operation === 'file-read-data';
}

async function setUp() {
  const p = await bench({ under: '/var/tmp', at: 'a "(project', files: { '.env': 'A=1', '.githooks/pre-commit': '' } });
  execFileSync('sh', ['-c', 'git init -q && git config core.hooksPath .githooks'], { cwd: p.root });
  const access = (argv: string[], paths: string[]) =>
    paths.map((path) => {
      const file = path.startsWith('/') ? path : `${p.root}/${path}`;
      return (allows(argv, 'file-read-data', file) ? 'r' : '-') + (allows(argv, 'file-write*', file) ? 'w' : '-');
    });
  return { ...p, access, bounds: { ...p.context, cwd: p.root, untrusted: false } };
}

test("the operator's profile opens the temporary folders and the env file, and is the same for every run", async () => {
  const { bounds, access, home, runDir } = await setUp();
  const temporary = ['/private/var/folders/ab/T'];
  const argv = operatorSandboxForMac('sandbox-exec', bounds, temporary);
  const open = ['.env', '/private/tmp/a', `${temporary[0]}/a`, `${runDir}/a`, '.qanat/cache/a', '.qanat/processes/a'];
  expect(access(argv, open)).toEqual(open.map(() => 'rw'));
  expect(access(argv, [`${home}/a`, '.qanat/.gitignore', '.qanat/key'])).toEqual(['r-', 'r-', '--']);
  expect(operatorSandboxForMac('sandbox-exec', { ...bounds, runDir: '/other' }, temporary)).toEqual(argv);
});

test('the profile for untrusted code keeps its bounds, and has no path in its text', async () => {
  const { bounds, access, home, runDir, root } = await setUp();
  const argv = await wrapUntrustedForMac('sandbox-exec', ['true'], bounds);
  const closed = ['.env', `${home}/a`, '/private/tmp/a', '.qanat/key', '.qanat/cache/a', '.qanat/scratch/other/dir/a'];
  expect(access(argv, closed)).toEqual(closed.map(() => '--'));
  expect(access(argv, ['qanat.yaml', '.githooks/pre-commit', 'a', `${runDir}/a`])).toEqual(['r-', 'r-', 'rw', 'rw']);
  expect(profileIn(argv)).toContain('(deny network*)');
  expect(profileIn(argv)).not.toContain(root);

  const confined = await wrapUntrustedForMac('sandbox-exec', ['true'], { ...bounds, runDirOnly: true });
  expect(access(confined, ['a', `${runDir}/a`])).toEqual(['r-', 'rw']);
});

test('the profiles that are tried at start-up have every rule of the real ones', async () => {
  const { bounds } = await setUp();
  const rulesOf = (argv: string[]) =>
    profileIn(argv)
      .replace(/"P\d+"/g, 'P')
      .replace(/( \((?:subpath|literal) \(param P\)\))\1+/g, '$1')
      .split('\n');
  const real = [
    operatorSandboxForMac('sandbox-exec', bounds, []),
    await wrapUntrustedForMac('sandbox-exec', [], bounds),
  ];
  for (const [index, sample] of sampleProfiles().entries())
    expect(rulesOf(sample)).toEqual(expect.arrayContaining(rulesOf(real[index])));
});
