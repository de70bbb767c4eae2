import { readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { DefaultLogger, Runtime } from '@temporalio/worker';
import { range } from '../../bench/lab.js';
import { record } from '../histories/record.js';
import { openRelease } from '../histories/release.js';
import { readRecording, replay } from '../histories/replay.js';
import { concurrent } from '../histories/scenarios.js';
import { REPO } from '../support/project.ts';

const FOLDER = join(REPO, 'test/histories');
const RECORDINGS = readdirSync(FOLDER).filter((name) => name.endsWith('.json.gz'));
const recorded = (name: string): { histories: any[] } => readRecording(join(FOLDER, name));
/** No release has these yet. Recording the next one empties this list. */
const UNRELEASED_TYPES = ['repeat', 'undo', 'locks', 'lockGuard', 'mailbox', 'exportTrace'];

beforeAll(() => {
  Runtime.install({
    logger: new DefaultLogger('ERROR', () => {}),
    telemetryOptions: { logging: { filter: { core: 'ERROR' }, forward: {} } },
  });
});

test.each(RECORDINGS)(
  'the histories recorded in %s replay, with the same effects, children and results',
  async (name) => {
    expect(await replay(recorded(name))).toEqual([]);
  },
  240_000,
);

test('random concurrent runs of this code replay', async () => {
  const root = join(tmpdir(), `qanat-replay-${process.pid}`);
  const recording = await record(await openRelease(REPO), root, concurrent(range(15)));
  expect(recording.histories.length).toBeGreaterThan(30);
  expect(await replay(recording)).toEqual([]);
}, 240_000);

test('the recorded histories cover every workflow type', () => {
  const exported = readFileSync(join(REPO, 'src/workflows/index.ts'), 'utf8').match(/\w+(?=,| })/g);
  expect(new Set(RECORDINGS.flatMap((name) => recorded(name).histories).map(({ type }) => type))).toEqual(
    // `retried` issues no commands.
    new Set(exported?.filter((type) => type !== 'retried' && !UNRELEASED_TYPES.includes(type))),
  );
});

/** Replays one recorded run, with a change to its JSON or to the JSON in its payloads. */
function replayAltered(from: string, to: string): Promise<string[]> {
  const whole = recorded('0.1.0.json.gz').histories.find(({ workflowId }) => workflowId === 'recorded-whole');
  const altered = JSON.parse(JSON.stringify(whole).replaceAll(from, to), (key, value) =>
    key === 'data' && typeof value === 'string' ? btoa(atob(value).replaceAll(from, to)) : value,
  );
  return replay({ histories: [altered], files: {} });
}

test.each([
  ['another command', '{"name":"step"}', '{"name":"other"}', /nondeterminism/i],
  ['an activity for another step', '"call":{"key":"steps[2]', '"call":{"key":"other[2]', /activities.*key was "other/],
  ['another result', '"named_stores":{"numbers":[1,', '"named_stores":{"numbers":[7,', /numbers\/0 was 7 and is now 1/],
])('a history with %s than the interpreter gives fails to replay', async (_, from, to, problem) => {
  expect(await replayAltered(from, to)).toEqual([expect.stringMatching(problem)]);
});
