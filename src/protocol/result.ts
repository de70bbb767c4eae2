import type { Fault } from '../common/errors.ts';
import type { Json, JsonMap } from '../common/json.ts';
import { maskedNames, shown } from '../common/masks.ts';

export interface Spend {
  input_tokens: number;
  output_tokens: number;
  /** The parts of the input that the provider read from its cache and wrote to it. Each is absent if it is 0. */
  cached_input_tokens?: number;
  cache_write_tokens?: number;
  /** The part of the output that was reasoning. Absent if it is 0. */
  reasoning_tokens?: number;
  /** Null when the price of some model is unknown. */
  cost_usd: number | null;
  /** Under a cost cap: what was set aside before the calls, each of which gave back what it did not spend. */
  reserved_usd?: number;
  /** By the name of each model. The usage of a run has it, and that of a call or a step if it used several. */
  models?: Record<string, Spend>;
}

export interface StepUsage extends Spend {
  step: string;
  model: string;
  files_modified: string[];
}

export interface Usage extends Spend {
  /** One entry for each agent step that called a model. */
  steps: StepUsage[];
}

/** An item or branch that `continue` left out. */
export interface Dropped {
  step: string;
  /** If its step has one. */
  label?: string;
  /** The item, or the name of the branch. */
  item: Json;
  error: Fault;
}

/** Of a run that stopped after the first items of a `for_each`. */
export interface Sample {
  step: string;
  /** How many items ran, and how many there are. */
  items: number;
  total: number;
  /** For the steps before the loop and all its items. Null if a price is unknown, or no item made a call of its own. */
  projected_cost_usd: number | null;
}

/** A step that a test observes has begun. `patterns` are the indexes in the request's `observe` that name it. */
export interface StepRan {
  step: string;
  patterns: number[];
  input: JsonMap;
}

type Tokens = Pick<Spend, 'input_tokens' | 'output_tokens'>;

/** What the run of a DOT pipeline adds to its result, or to its failure. */
export interface DotReport {
  success: boolean;
  token_usage: Tokens;
  files_modified: string[];
  /** In the order in which they ended, with branches before their fan-out node. */
  node_summaries: {
    node_id: string;
    label: string;
    model: string | null;
    token_usage: Tokens;
    duration_ms: number;
    success: boolean;
  }[];
  /** One entry for each node that called a model. */
  node_costs: {
    node_id: string;
    model: string;
    /** The sum of what its calls set aside. Without a cost cap nothing is. */
    reserved_usd: number;
    actual_usd: number | null;
    tokens_in: number;
    tokens_out: number;
    /** Whether it was charged to the ledger of a cap. */
    committed: boolean;
  }[];
}

/** What the cache did for a run. A field that would be zero is absent. */
export interface CacheReport {
  /** How many steps took their results from it. */
  cached?: number;
  /** What the model calls that it answered had cost. */
  saved?: Spend;
  /** How many results could not be put into it, with one such step and the reason. */
  not_cached?: { count: number; step: string; reason: string };
}

/** What `runPipeline` returns. `run_id` comes first: that is how the payload is known and kept inline. */
export interface RunResult extends Partial<DotReport>, CacheReport {
  run_id: string;
  output: Json;
  /** The secrets whose values are `***` in `output`, if there are any. */
  masked?: string[];
  named_stores: JsonMap;
  usage: Usage;
  dropped: Dropped[];
  /** Of a test, in the order in which they began. */
  ran?: StepRan[];
  /** The errors of the first few `undo`s that failed. */
  failed_undos?: Fault[];
  /** Of a retry: how many steps it took from the earlier runs. */
  reused?: number;
  /** With this, `output` is the list of the sampled items' results. */
  sample?: Sample;
}

/** The first detail of the failure, or of the cancellation, that ends a run. The failure's type is `error.kind`. */
export interface RunFailure extends Partial<DotReport>, CacheReport {
  run_id: string;
  error: Fault;
  output?: Json;
  masked?: string[];
  usage?: Usage;
  dropped?: Dropped[];
  ran?: StepRan[];
  failed_undos?: Fault[];
  reused?: number;
}

export type Accounts = Pick<RunFailure, 'usage' | 'dropped' | 'failed_undos'>;

/** A closed run, as `--json`, MCP and the inbox give it. */
export type ClosedRun =
  | { status: 'ok'; data: RunResult }
  | { status: 'error'; data: RunFailure }
  | { status: 'cancelled'; data: Omit<RunFailure, 'error'> };

/** A closed run as it is given out, with stars for its masks. */
export function forPeople(closed: ClosedRun): ClosedRun {
  const masked = maskedNames(closed.data.output ?? null);
  return shown(masked.length > 0 ? { ...closed, data: { ...closed.data, masked } } : closed) as ClosedRun;
}

/** Keeps the noise of floating point out of a sum, and so makes it the same in any order. */
export const roundUsd = (usd: number) => Math.round(usd * 1e10) / 1e10;

const PARTS = ['cached_input_tokens', 'cache_write_tokens', 'reasoning_tokens'] as const;

export function addSpend(total: Spend, more: Spend): Spend {
  const reserved = roundUsd((total.reserved_usd ?? 0) + (more.reserved_usd ?? 0));
  const parts = PARTS.map((key) => [key, (total[key] ?? 0) + (more[key] ?? 0)] as const);
  return {
    input_tokens: total.input_tokens + more.input_tokens,
    output_tokens: total.output_tokens + more.output_tokens,
    ...Object.fromEntries(parts.filter(([, tokens]) => tokens > 0)),
    cost_usd: total.cost_usd === null || more.cost_usd === null ? null : roundUsd(total.cost_usd + more.cost_usd),
    ...(reserved > 0 && { reserved_usd: reserved }),
  };
}

export function addCacheReport(total: CacheReport, { cached, saved, not_cached }: CacheReport): void {
  if (cached) total.cached = (total.cached ?? 0) + cached;
  if (saved) total.saved = addSpend(total.saved ?? NO_SPEND, saved);
  if (!not_cached) return;
  const { count = 0, ...first } = total.not_cached ?? {};
  total.not_cached = { ...not_cached, ...first, count: count + not_cached.count };
}

export const NO_SPEND: Spend = { input_tokens: 0, output_tokens: 0, cost_usd: 0 };

/** The totals of each model, sorted by name. What has no `models` of its own counts for its `model`. */
export function spendByModel(spends: (Spend & { model: string })[]): Record<string, Spend> {
  const totals = new Map<string, Spend>();
  for (const spend of spends)
    for (const [model, part] of spend.models ? Object.entries(spend.models) : [[spend.model, spend] as const])
      totals.set(model, addSpend(totals.get(model) ?? NO_SPEND, part));
  return Object.fromEntries([...totals].sort(([a], [b]) => (a < b ? -1 : 1)));
}
