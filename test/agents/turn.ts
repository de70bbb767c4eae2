/** Drives the model performer as the journal does, so that each provider's package is tested without a run. */
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { EffectContext } from '../../src/activities/effects/performer.ts';
import type { Done } from '../../src/activities/effects/work.ts';
import { modelPerformer } from '../../src/activities/model/performer.ts';
import { Toolbox } from '../../src/activities/tools/toolbox.ts';
import type { Json } from '../../src/common/json.ts';
import type { Schema } from '../../src/dsl/plan.ts';
import { configSchema } from '../../src/project/config/schema.ts';
import type { ModelEffect } from '../../src/protocol/effects.ts';
import type { Message, Reply } from '../../src/protocol/model.ts';

const KEYS = {
  ANTHROPIC_API_KEY: 'key-anthropic',
  OPENAI_API_KEY: 'key-openai',
  GOOGLE_GENERATIVE_AI_API_KEY: 'key-google',
  LOCAL_KEY: 'key-openai-compatible',
};
export const NO_TOOLS = { tools: [] };
export const NOW = { 'retry-after': '0' };
export const REVIEW: Schema = { name: 'Review', fields: { passed: { type: 'bool' }, notes: { type: 'string' } } };

export const said = (text: string): Message => ({ role: 'user', text: [text] });

/** A worker with this qanat.yaml. The function that it gives takes one turn. */
export function speaker(config: object, signal = new AbortController().signal, env = {}) {
  const notes = new Map<string, Json>();
  const context = {
    run: { id: 'run', journal: 'run', launcher: 'default', secrets: [], maxValueBytes: 1e8, caps: {} },
    settings: { config: configSchema.parse(config), env: { ...KEYS, ...env } },
    tools: new Toolbox({ root: tmpdir() }),
    workspace: { project: { stateDir: join(tmpdir(), 'unused') }, liveness: {} },
    signal,
    effectId: 'key',
    notes: { read: (name: string) => notes.get(name), write: (name: string, note: Json) => notes.set(name, note) },
  } as unknown as EffectContext;

  return async (terms: Partial<ModelEffect> = {}) => {
    const effect: ModelEffect = { type: 'model', grant: {}, turn: 1, messages: [said('Hello')], ...terms };
    const work = (await modelPerformer.prepare(effect, context)) as { run(): Promise<Done> };
    const { result, spend } = await work.run();
    modelPerformer.checkResult(effect, result);
    return { ...(result as Reply), spend };
  };
}

/** One pixel, in base64. */
export const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
