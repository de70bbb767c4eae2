import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { dataConverter } from '../../dist/client/payloads/converter.js';
import { findProject } from '../../dist/project/project.js';
import { type Files, project, REPO } from '../support/project.ts';

const FOLDER = join(REPO, 'test/histories');
const RELEASES = readdirSync(FOLDER).filter((name) => name.endsWith('.json.gz'));
const recorded = (name: string): { histories: any[]; files: Files } =>
  JSON.parse(gunzipSync(readFileSync(join(FOLDER, name))).toString());

beforeAll(() => {
  Runtime.install({
    logger: new DefaultLogger('ERROR', () => {}),
    telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
  });
});

async function replay({ histories, files }: ReturnType<typeof recorded>): Promise<string[]> {
  const { root } = await project(files, { worker: false });
  const converter = dataConverter({ address: '', namespace: 'default', taskQueue: '' }, findProject(root));
  const workflowBundle = { codePath: join(REPO, 'dist/worker/workflow-bundle.js') };
  const errors = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(
    { workflowBundle, dataConverter: converter },
    histories,
  )) {
    if (error) errors.push(`${workflowId}: ${error.message}`);
  }
  return errors;
}

test.each(RELEASES)('the histories recorded in %s replay', async (name) => {
  expect(await replay(recorded(name))).toEqual([]);
});

test('the recorded histories cover every workflow type', () => {
  const exported = readFileSync(join(REPO, 'src/workflows/index.ts'), 'utf8').match(/\w+(?=,| })/g);
  expect(new Set(RELEASES.flatMap((name) => recorded(name).histories).map(({ type }) => type))).toEqual(
    new Set(exported),
  );
});

test('a history that the interpreter would not have written fails to replay', async () => {
  const whole = recorded(RELEASES[0]).histories.find(({ workflowId }) => workflowId === 'recorded-whole');
  const altered = JSON.parse(JSON.stringify(whole).replaceAll('{"name":"step"}', '{"name":"other"}'));
  expect(await replay({ histories: [altered], files: {} })).toEqual([expect.stringMatching(/nondeterminism/i)]);
});
