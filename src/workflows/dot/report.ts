/** What the result of a DOT pipeline says beside its output. */
import { addSpend, type DotReport, NO_SPEND, type Spend } from '../../protocol/result.ts';
import type { Scope } from '../scope.ts';
import { keptTraces, usage } from '../trace.ts';
import type { DotWalker } from './walker.ts';

const LAUNCHED = 'steps[0]';
let launched: { walker: DotWalker; isCapped: boolean } | undefined;

/** Only the pipeline that was launched reports. One that is called gives its text, like any callee. */
export function keepReport(walker: DotWalker, { path, charter }: Scope): void {
  if (path === LAUNCHED) launched = { walker, isCapped: charter.context.ledger !== undefined };
}

const tokensOf = ({ input_tokens, output_tokens }: Spend) => ({ input_tokens, output_tokens });

/** Undefined unless the run is of a DOT pipeline. */
export function dotReport(success: boolean): DotReport | undefined {
  if (launched === undefined) return undefined;
  const { walker, isCapped } = launched;
  const traces = new Map(keptTraces().map((trace) => [trace.step, trace]));
  const spends = new Map(usage.map((entry) => [entry.step, entry]));
  const nodes = walker.endings.map((ending) => {
    const path = `${LAUNCHED}.nodes.${ending.name}`;
    return { ...ending, trace: traces.get(path), spend: spends.get(path) ?? spends.get(`${path}.planner`) };
  });
  return {
    success,
    token_usage: tokensOf(usage.reduce(addSpend, NO_SPEND)),
    files_modified: [...new Set(usage.flatMap((entry) => entry.files_modified))].sort(),
    node_summaries: nodes.map(({ name, label, model, status, trace, spend }) => ({
      node_id: name,
      label,
      model: spend?.model || model || null,
      token_usage: tokensOf(spend ?? NO_SPEND),
      duration_ms: trace?.ended === undefined ? 0 : trace.ended - trace.started,
      success: status === 'pass',
    })),
    node_costs: nodes.flatMap(({ name, spend }) =>
      spend === undefined
        ? []
        : {
            node_id: name,
            model: spend.model,
            reserved_usd: spend.reserved_usd ?? 0,
            actual_usd: spend.cost_usd,
            tokens_in: spend.input_tokens,
            tokens_out: spend.output_tokens,
            committed: isCapped,
          },
    ),
  };
}
