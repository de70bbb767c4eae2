/**
 * The status.json in which the agent of an Attractor node may report. One effect notes the file before the agent begins,
 * and one takes what the agent has written, so that no later node finds it. A project's own status.json is never removed.
 */
import { lstatSync, readFileSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { parseJson } from '../../common/parse-json.ts';
import { reportOf } from '../../dsl/dot/attractor/report.ts';
import { STATUS_FILE } from '../../dsl/dot/attractor/variables.ts';
import type { StatusFileEffect } from '../../protocol/effects.ts';
import { type Bounds, boundsOf } from '../sandbox/bounds.ts';
import { withOpened } from '../sandbox/paths.ts';
import { tooLarge, withFile } from '../tools/files/content.ts';
import { withPath } from '../tools/files/locate.ts';
import type { EffectContext, Performer } from './performer.ts';

/** Empty if there is no such file. */
function stampOf({ cwd }: Bounds): string {
  const stats = lstatSync(join(cwd, STATUS_FILE), { throwIfNoEntry: false, bigint: true });
  return stats?.isFile() ? `${stats.size} ${stats.mtimeNs}` : '';
}

function readStatus(bounds: Bounds): string {
  return withPath(STATUS_FILE, bounds, 'read', (path) =>
    withFile(path, (fd, size) => {
      if (size > LIMITS.inlineValueBytes) throw tooLarge(STATUS_FILE, LIMITS.inlineValueBytes, 'Report less in it');
      return readFileSync(fd, 'utf8');
    }),
  );
}

function takeReport(before: Json, bounds: Bounds, { notes, effectId }: EffectContext): Json {
  const hasChanged = ![before, ''].includes(stampOf(bounds));
  // After a crash the file may be gone already.
  const text = hasChanged ? readStatus(bounds) : (notes.read(`status ${effectId}`) as string | undefined);
  if (text === undefined) return null;
  notes.write(`status ${effectId}`, text);
  let value: Json;
  try {
    value = parseJson(text);
  } catch (error) {
    throw new QanatError('schema', `The agent wrote a ${STATUS_FILE} that is not JSON: ${messageOf(error)}`);
  }
  if (reportOf(value) === undefined) return null;
  if (hasChanged && before === '') withOpened(bounds.cwd, (_fd, folder) => unlinkSync(join(folder, STATUS_FILE)));
  return value;
}

export const statusFilePerformer: Performer<StatusFileEffect> = {
  input: ({ cwd = null, after = null }) => [cwd, after] as Json,
  describe: () => STATUS_FILE,
  prepare(effect, context) {
    const bounds = boundsOf({ ...effect, untrusted: true }, context, 'agent');
    const { after } = effect;
    return {
      repeat: 'free',
      run: async () => ({ result: after ? takeReport(after.before, bounds, context) : stampOf(bounds) }),
    };
  },
  checkResult() {},
};
