import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from '@jest/globals';

const SCRIPT = fileURLToPath(new URL('../scripts/check-imports.js', import.meta.url));

function check(files: Record<string, string>) {
  const root = mkdtempSync(join(tmpdir(), 'qanat-imports-'));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const { status, stderr } = spawnSync(process.execPath, [SCRIPT, root], { encoding: 'utf8' });
  rmSync(root, { recursive: true });
  return { status, stderr };
}

test('imports that follow the order pass, and so does a cycle of real recursion', () => {
  const files = {
    'cli/a.ts': "import '../client/a.ts'; import type { Worker } from '@temporalio/worker';",
    'client/a.ts': "import 'node:fs'; // import '../cli/a.ts';",
    'workflows/engine/commands.ts': "import { sleep } from '@temporalio/workflow';",
    'workflows/engine/history.ts': "import { workflowInfo } from '@temporalio/workflow';",
    'workflows/steps/run-step.ts': "import './fold.ts';",
    'workflows/steps/fold.ts': "import './run-step.ts';",
  };
  expect(check(files)).toEqual({ status: 0, stderr: '' });
});

test.each([
  ['client/a.ts', "import { a } from '../cli/b.ts';", 'cli comes after client'],
  ['system/a.ts', "import type { A } from '../project/b.ts';", 'project comes after system'],
  ['system/a.ts', "type A = import('../project/b.ts').A;", 'project comes after system'],
  ['testing/a.ts', "const load = () => import('../cli/b.ts');", 'cli comes after testing'],
  ['common/a.ts', "export * from '../dsl/b.ts';", 'dsl comes after common'],
  ['dsl/a.ts', "import { readFileSync } from 'fs';", 'neither Node nor Temporal'],
  ['protocol/a.ts', "import type { Payload } from '@temporalio/common';", 'neither Node nor Temporal'],
  ['workflows/a.ts', "import { z } from 'zod';", 'workflow code imports only'],
  ['workflows/steps/a.ts', "import type { Info } from '@temporalio/workflow';", 'only through the engine'],
  ['workflows/engine/a.ts', "import { sleep as pause } from '@temporalio/workflow';", 'only engine/commands.ts'],
  ['workflows/engine/a.ts', "import * as all from '@temporalio/workflow';", 'only engine/commands.ts'],
  ['cli/a.ts', "import '../workflows/b.ts';", 'only in the sandbox'],
  ['client/a.ts', "const { Worker } = require('@temporalio/worker');", 'native code'],
  ['client/a.ts', "import '@temporalio/common/lib/time';", 'temporal-internals.ts'],
  ['other/a.ts', '', 'add other to LAYERS'],
])('%s may not hold: %s', (file, text, message) => {
  expect(check({ [file]: text })).toEqual({ status: 1, stderr: expect.stringContaining(message) });
});

test('a cycle is refused, even one of types', () => {
  const files = { 'cli/a.ts': "import './b.ts';", 'cli/b.ts': "import type { A } from './a.ts';" };
  expect(check(files)).toEqual({ status: 1, stderr: expect.stringContaining('cli/a.ts -> cli/b.ts -> cli/a.ts') });
});
