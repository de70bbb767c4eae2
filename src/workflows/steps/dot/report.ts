/** What the result of a DOT pipeline says beside its output. */
import { addSpend, type DotReport, NO_SPEND, type Spend } from '../../../protocol/result.ts';
import type { Scope } from '../../engine/engine.ts';

/** The path of the one step of a DOT pipeline that was launched, and not called. */
export const LAUNCHED = 'steps[0]';

const tokensOf = ({ input_tokens, output_tokens }: Spend) => ({ input_tokens, output_tokens });

/** Undefined unless the run is of a DOT pipeline. */
export function dotReport({ engine: { records }, config }: Scope, success: boolean): DotReport | undefined {
  const { dotNodes, usage } = records;
  if (dotNodes === undefined) return undefined;
  const spends = new Map(usage.map((entry) => [entry.step, entry]));
  const nodes = dotNodes.map((node) => {
    const { path = `${LAUNCHED}.nodes.${node.name}` } = node;
    return { ...node, record: records.recordAt(path), spend: spends.get(path) ?? spends.get(`${path}.planner`) };
  });
  return {
    success,
    token_usage: tokensOf(usage.reduce(addSpend, NO_SPEND)),
    files_modified: [...new Set(usage.flatMap((entry) => entry.files_modified))].sort(),
    node_summaries: nodes.map(({ name, label, model, status, record, spend }) => ({
      node_id: name,
      label,
      model: spend?.model || model || null,
      token_usage: tokensOf(spend ?? NO_SPEND),
      duration_ms: record?.ended === undefined ? 0 : record.ended - record.started,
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
            committed: config.context.ledger !== undefined,
          },
    ),
  };
}
