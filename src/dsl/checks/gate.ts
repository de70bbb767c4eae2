import { argumentsOf, targetsOf } from '../analysis/walk.ts';
import type { Program } from '../load/link.ts';
import type { Step } from '../plan.ts';
import { isLaunchTool } from './launch-tools.ts';
import type { Unit } from './unit.ts';

/** Refuses anything that would give a run more rights than its launcher has. */
export function checkGate(step: Step, unit: Unit, { units }: Program, launcher: string): void {
  if (step.kind === 'tool' && isLaunchTool(step.name))
    unit.error(
      [step, ['name']],
      `No tool may launch or delegate, as '${step.name}' would. Use a call step to run another pipeline.`,
    );

  if (!unit.pipeline.untrusted) {
    for (const { pipeline, path } of targetsOf(step))
      if (units.get(pipeline)?.pipeline.untrusted)
        unit.error([step, [...path, 'pipeline']], `A definition sent over MCP may not replace '${pipeline}'.`);
    return;
  }
  if (step.kind === 'workflow' || step.kind === 'activity' || step.kind === 'remote_call')
    unit.error([step, ['queue']], 'A definition sent over MCP may not run anything on another task queue.');
  if (step.kind === 'ask' && step.notify)
    unit.error([step, ['notify']], "A definition sent over MCP may not use 'notify': its link would let it answer.");
  const noLifting = 'A definition sent over MCP may not say `untrusted: false`.';
  if ('untrusted' in step && step.untrusted === false) unit.error([step, ['untrusted']], noLifting);
  if (unit.pipeline.untrustedCommands === false) unit.error([unit.pipeline, ['untrusted']], noLifting);
  for (const part of argumentsOf(step))
    if ('secret' in part) unit.error([step, part.path], 'A definition sent over MCP may not use !secret.');
  // The callee is trusted to write and run the files that its relative paths name. Another folder would misuse that.
  if (step.kind === 'call' && step.cwd)
    unit.error(
      [step, ['cwd']],
      "A definition sent over MCP may not choose a registered pipeline's folder. Remove 'cwd'.",
    );
  // They can name servers for the provider to call, and change what a request costs.
  if (step.kind === 'agent' && step.settings?.providerOptions)
    unit.error([step, ['provider_options']], 'A definition sent over MCP may not set provider_options.');
  if (step.kind === 'agent' && step.identity !== undefined && step.identity !== launcher)
    unit.error(
      [step, ['identity']],
      `A definition sent over MCP runs as its launcher, '${launcher}', and may not take the identity '${step.identity}'.`,
    );
}
