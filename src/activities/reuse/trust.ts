/** A retry comes after all that its chain has done, and so after what a model or untrusted code has written in it. */
import { followsWrites, type PlanTrust } from '../../dsl/analysis/trust.ts';
import type { Settings } from '../../project/settings.ts';
import { isChange } from '../../protocol/effects.ts';
import { checkCommands } from '../admission/check-trust.ts';
import type { StepDecision } from './rules.ts';
import { workOf } from './sites.ts';
import type { ChainState } from './table.ts';

/** Gives the place of such a write, if there was one. Throws if a command that is to run would fail for being untrusted. */
export async function checkEarlierWrite(
  state: ChainState,
  decisions: StepDecision[],
  trust: PlanTrust,
  launch: { settings: Settings; root: string },
): Promise<string | undefined> {
  const afterWrite = state.latest?.admission?.afterWrite ?? findWrite(state, trust);
  if (afterWrite === undefined) return undefined;
  const toRun = new Set(decisions.flatMap(({ action, site }) => (action === 'run' ? workOf(site.step) : [])));
  const commands = trust.commands.filter((command) => toRun.has(command.step) && followsWrites(command));
  await checkCommands(
    commands.map((command) => ({ ...command, afterWrite })),
    launch,
  );
  return afterWrite;
}

function findWrite({ effects, sites }: ChainState, { writers }: PlanTrust): string | undefined {
  const places = new Map(
    sites.map(({ pattern, step }) => [
      pattern,
      workOf(step)
        .map((work) => writers.get(work))
        .find(Boolean),
    ]),
  );
  for (const { access, site, step, byAgent, files } of effects) {
    if (!isChange(access)) continue;
    // The agent may have been taken out of the pipeline since, or have lost its tools.
    const place = places.get(site ?? '') ?? (byAgent && (files || site === undefined) ? step : undefined);
    if (place) return `${place} in an earlier run`;
  }
  return undefined;
}
