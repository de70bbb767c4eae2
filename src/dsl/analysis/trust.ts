/**
 * Which commands of a plan are untrusted. A command may run any file, such as a test, a Makefile or a hook. So one that
 * can run after a model or untrusted code has been allowed to write is untrusted too, unless it says otherwise.
 */

import { own } from '../../common/json.ts';
import { type PlacedPart, variantsOf } from '../command/check.ts';
import { analyse } from '../command/quote.ts';
import { commandWithVariables } from '../dot/attractor/variables.ts';
import { commandParts } from '../dot/placeholders.ts';
import type { NodeStep } from '../dot/plan.ts';
import { parseExpression } from '../expression/parse.ts';
import type { AgentStep, Pipeline, Plan, ShellStep, Step, ToolStep } from '../plan.ts';
import { foundBeforeChildren, foundBeforeEach } from './order.ts';
import { computedArguments, walkPlan } from './plan-facts.ts';
import { allSteps, calledSteps, childSteps, targetsOf, topSteps } from './walk.ts';

/** What the analysis needs to know of the launch. */
export interface Grants {
  /** Whether the tool, or any that the agent is given, can change files. */
  mayWrite(step: AgentStep | ToolStep): boolean;
  /** The argument that a tool runs as a command, if it starts one. */
  commandArgument(step: ToolStep): string | undefined;
  /** Whether the tool applies a diff. */
  appliesDiff(step: ToolStep): boolean;
  /** The names of the run's inputs. */
  inputs: string[];
}

export interface CommandTrust {
  step: ShellStep | ToolStep;
  pipeline: Pipeline;
  /** For a reason of its own. It is `maybe` where the data decide whether they are run as code. */
  untrusted?: 'always' | 'maybe';
  /** The place of the step after which it becomes untrusted, in at least one of the calls that lead to it. */
  afterWrite?: string;
}

export interface PlanTrust {
  /** A copy, with the marks that the interpreter follows. */
  plan: Plan;
  commands: CommandTrust[];
  /** The steps in which a model or untrusted code may write, each with its place. */
  writers: Map<Step, string>;
}

export function analyseTrust(given: Plan, grants: Grants): PlanTrust {
  // Definitions are cached, and one step may be in several places.
  const plan: Plan = JSON.parse(JSON.stringify(given));
  const { commands, writers } = classify(plan, grants);

  const searched = new Map<Step, string | undefined>();
  const firstWriter = (step: Step): string | undefined => {
    if (!searched.has(step)) {
      const called = targetsOf(step).flatMap((target) => calledSteps(target, plan.pipelines));
      searched.set(step, writers.get(step) ?? [...childSteps(step), ...called].map(firstWriter).find(Boolean));
    }
    return searched.get(step);
  };

  // A pipeline may be called both before and after a write. So its steps are marked only for its own writes, and a
  // marked call hands its mark to all that it runs.
  const enteredAfterWrite = new Map<Pipeline, string>();
  // An `undo` can run after every step of the run but those of its own `finally`.
  const beforeUndo = Object.entries(plan.pipelines)
    .flatMap(([name, pipeline]) => (name === plan.entry ? pipeline.steps : topSteps(pipeline)))
    .map(firstWriter)
    .find(Boolean);
  const mark = (steps: Step[], places: (string | undefined)[], outer?: string) => {
    for (const [index, step] of steps.entries()) {
      const place = outer ?? places[index];
      const command = commands.get(step);
      if (place && command && followsWrites(command)) command.step.afterWrite = place;
      if (place && (step.kind === 'call' || step.kind === 'match' || step.kind === 'remote_call'))
        step.afterWrite = place;
      const bare = step.undo === undefined ? step : { ...step, undo: undefined };
      mark(childSteps(bare), foundBeforeChildren(bare, firstWriter), place);
      if (step.undo) mark([step.undo], [beforeUndo], place);
      if (place) enter([step], place);
    }
  };
  const enter = (steps: Step[], place: string) => {
    for (const { pipeline: name } of steps.flatMap(targetsOf)) {
      const callee = own(plan.pipelines, name);
      if (!callee || enteredAfterWrite.has(callee)) continue;
      enteredAfterWrite.set(callee, place);
      enter(allSteps(topSteps(callee)), place);
    }
  };
  for (const steps of Object.values(plan.pipelines).map(topSteps)) mark(steps, foundBeforeEach(steps, firstWriter));

  for (const command of commands.values())
    if (followsWrites(command)) command.afterWrite = command.step.afterWrite ?? enteredAfterWrite.get(command.pipeline);
  return { plan, commands: [...commands.values()], writers };
}

/** Whether it is trusted until there has been a write. */
export const followsWrites = ({ step, untrusted }: CommandTrust): boolean =>
  step.untrusted === undefined && untrusted !== 'always';

/** Finds the commands, and the places where a model or untrusted code may write. Each command gets its `untrusted` key. */
function classify(plan: Plan, grants: Grants) {
  const steps = walkPlan(plan);
  const passed = steps.flatMap(({ step }) => targetsOf(step)).flatMap(({ pass }) => Object.keys(pass));
  const stores = new Set(['input', ...grants.inputs, ...passed]);
  const commands = new Map<Step, CommandTrust>();
  const writers = new Map<Step, string>();
  const nodes = new Map<Step, NodeStep>();
  const validators = new Set<Step>();

  for (const { step, pipeline } of steps) {
    if (step.kind === 'node') for (const child of childSteps(step)) nodes.set(child, step);
    if (step.kind === 'node' || step.kind === 'dot')
      for (const { check } of step.validators ?? []) validators.add(check);
    if (step.kind !== 'shell' && step.kind !== 'tool' && step.kind !== 'agent') continue;

    // A validator is the operator's own, whoever wrote the graph.
    const isValidator = validators.has(step);
    const isForeign = pipeline.untrusted === true && !isValidator;
    const argument = step.kind === 'tool' ? grants.commandArgument(step) : undefined;
    let writes: boolean;
    if (step.kind === 'agent') writes = grants.mayWrite(step);
    else if (step.kind === 'tool' && argument === undefined)
      writes = (isForeign || step.untrusted === true) && grants.mayWrite(step);
    else {
      const node = nodes.get(step);
      const said = step.untrusted ?? node?.untrusted ?? pipeline.untrustedCommands;
      if (said !== undefined) step.untrusted = said;
      const asCode =
        step.kind === 'tool'
          ? [computedArguments(step).includes(argument as string)]
          : variantsOfShell(step, isValidator ? undefined : node, stores).map((parts) => analyse(parts).untrusted);
      const untrusted =
        isForeign || said || asCode.every(Boolean) ? 'always' : asCode.some(Boolean) ? 'maybe' : undefined;
      commands.set(step, { step, pipeline, untrusted });
      writes = untrusted !== undefined;
    }
    if (writes) writers.set(step, placeOf(step, pipeline));
  }
  // Even an agent without tools can write a diff, in its answer.
  if (writers.size > 0 || steps.some(({ step }) => step.kind === 'agent')) {
    for (const { step, pipeline } of steps)
      if (step.kind === 'tool' && grants.appliesDiff(step) && computedArguments(step).length > 0)
        writers.set(step, placeOf(step, pipeline));
  }
  return { commands, writers };
}

const placeOf = ({ at }: Step, { file }: Pipeline) => `${file}:${at.line}`;

/** @param stores the names that fill a `{name}`, if it is the command of a DOT `node`. */
function variantsOfShell({ command }: ShellStep, node: NodeStep | undefined, stores: Set<string>): PlacedPart[][] {
  if ('expr' in command) return variantsOf(parseExpression(command.expr));
  if (node?.work.handler === 'command') return [commandWithVariables(command.value, node.work.declared)];
  return [commandParts(command.value, (name) => (node && stores.has(name) ? '' : undefined))];
}
