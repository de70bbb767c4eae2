import type { Json, JsonMap } from '../../common/json.ts';

/** What an expression or a template can see. Evaluation changes only the meter, and keeps neither this nor `ctx`. */
export interface Env {
  /** The named stores. */
  ctx: JsonMap;
  pipe: Json;
  item?: Json;
  acc?: Json;
  /** What a `collect` sees beside the stores: branch names, and `dropped`. */
  names?: JsonMap;
  run?: JsonMap;
  /** Each evaluation adds its work: about one unit a node or an element. */
  meter: { work: number };
}

export type Evaluator = (env: Env) => Json;
