import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { planRequest, requestForFile } from '../../src/project/pipelines/plan-request.ts';
import { folderWith } from './folder.ts';

const cases = ['pipelines', 'user-reports']
  .flatMap((name) => JSON.parse(readFileSync(new URL(`../conformance/${name}.json`, import.meta.url), 'utf8')))
  .filter(({ error }) => error !== 'any');

test.each(cases)('a launch is refused only if it is invalid: $name', async ({ files, input, error }) => {
  const { project, path } = folderWith(files);
  const outcome = await requestForFile(project, path('main.yaml'))
    .then((order) => planRequest(project, { ...order, input }))
    .then(
      () => ({ kind: 'accepted' }),
      ({ kind, message }) => ({ kind, message }),
    );
  const invalid = { kind: 'invalid', message: expect.stringMatching(/^\w+\.yaml:\d+:\d+: /) };
  expect(outcome).toEqual(error === 'invalid' ? invalid : { kind: 'accepted' });
});
