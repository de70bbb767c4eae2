/** The tarball as a user gets it. Its dependencies are linked, not downloaded, and the development ones are left out. */
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { project, REPO, type TestProject } from '../support/project.ts';

const readJson = (name: string) => JSON.parse(readFileSync(join(REPO, name), 'utf8'));
const manifest = readJson('package.json');
const INSTALLED = 'node_modules/qanat';

let p: TestProject;
let packed: string[];

function node(...args: string[]) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: p.root, env: p.env, encoding: 'utf8' });
  return { status, stdout, stderr };
}
const qanat = (...args: string[]) => node(join(INSTALLED, manifest.bin.qanat), ...args);

beforeAll(async () => {
  p = await project({ 'package.json': '{"type": "module"}' }, { worker: false });
  Object.assign(p.env, { TEMPORAL_ADDRESS: undefined, QANAT_TASK_QUEUE: undefined });
  // Some versions of npm run `prepare` whatever they are told, which would rebuild dist/ under the other tests.
  p.write({ 'source/package.json': JSON.stringify({ ...manifest, scripts: {} }) });
  execFileSync('cp', ['-R', ...manifest.files.filter((name: string) => !name.startsWith('!')), p.path('source')], {
    cwd: REPO,
  });
  const report = execFileSync('npm', ['pack', '--json', '--offline', './source'], { cwd: p.root, encoding: 'utf8' });
  const [{ filename, files }] = JSON.parse(report);
  packed = files.map(({ path }: { path: string }) => path);

  mkdirSync(p.path(INSTALLED), { recursive: true });
  execFileSync('tar', ['-xzf', filename, '--strip-components=1', '-C', INSTALLED], { cwd: p.root });
  for (const name of [...Object.keys(manifest.dependencies), '@types/node']) {
    mkdirSync(dirname(p.path(`node_modules/${name}`)), { recursive: true });
    symlinkSync(join(REPO, 'node_modules', name), p.path(`node_modules/${name}`));
  }
}, 120_000);

test('it starts a project and runs its pipeline, on a server and a worker of its own', () => {
  expect(qanat('init')).toMatchObject({ status: 0 });
  try {
    expect(qanat('run', 'hello', '-i', 'name=tarball')).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^Hello, tarball!/),
    });
  } finally {
    qanat('down');
  }
}, 120_000);

test('its exports load, and their types catch a mistake', () => {
  p.write({
    'use.ts': `import { connect, createWorker, defineTool } from 'qanat';
import { evaluate, parse } from 'qanat/dsl';
console.log([connect, createWorker, defineTool, parse].length, evaluate('ctx.n + 1', { ctx: { n: 1 }, pipe: null }));
// @ts-expect-error
export const wrong = () => connect({ address: 7233 });`,
  });
  const tsc = join(REPO, 'node_modules/typescript/lib/tsc.js');
  const options = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
  expect(node(tsc, ...options, 'use.ts')).toMatchObject({ status: 0, stdout: '' });
  expect(node('use.js')).toMatchObject({ status: 0, stdout: '4 2\n' });
}, 120_000);

test('it holds built code, schemas and templates, and nothing else', () => {
  const wanted = /^(dist\/.*(\.(c?js|d\.c?ts|css|svg)|\/LICENSES\.txt)|schemas\/.*\.json|templates\/.*|package\.json)$/;
  expect(packed.filter((path) => !wanted.test(path))).toEqual([]);
});

test("the lock file is in step and names no registry, and Temporal's packages have one exact version", () => {
  const { packages } = readJson('package-lock.json');
  const { dependencies, devDependencies } = manifest;
  expect([packages[''].dependencies, packages[''].devDependencies]).toEqual([dependencies, devDependencies]);
  expect(Object.keys(packages).filter((name) => packages[name].resolved)).toEqual([]);
  const temporal = Object.keys(dependencies).filter((name) => name.startsWith('@temporalio/'));
  expect([...new Set(temporal.map((name) => dependencies[name]))]).toEqual([expect.stringMatching(/^[\d.]+$/)]);
});
