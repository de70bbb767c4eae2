import { expect, test } from '@jest/globals';
import { chaos } from './chaos.js';

test('killing the worker, the server and the CLI repeats no effect, loses none and changes no result', async () => {
  const report = await chaos({ kills: 7, seed: 11 });
  expect(report).toMatchObject({
    kills: 7,
    repeats: 0,
    losses: 0,
    inDoubts: 0,
    wrongResults: 0,
    repeatedModelCalls: 0,
    wrongDeploys: 0,
  });
  expect(report.modelCalls).toBeGreaterThanOrEqual(36);
  expect(report.effects).toBeGreaterThan(300);
}, 300_000);
