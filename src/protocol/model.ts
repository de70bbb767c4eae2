import type { EffectBase, Grant } from './effects.ts';

/** One call of a model. */
export interface ModelEffect extends EffectBase {
  type: 'model';
  grant: Grant;
  model?: string;
}
