/**
 * What each kind of step is. Every check, analysis and picture reads this table, and the compiler refuses a kind that
 * lacks a row or a column.
 */

import type { Validator } from './dot/plan.ts';
import { stepsOfWork } from './dot/work.ts';
import type { ActivityStep, AgentStep, Argument, Concurrency, Secret, Step, Target, WorkflowStep } from './plan.ts';

/** A part of a step, with the keys under which YAML writes it. */
export type Keyed<T> = T & { path: (string | number)[] };

/** An expression or a template. */
export type Formula = Keyed<{ source: string; isTemplate?: true }>;

/** A step inside another, with the segment that it adds to a path. The work of a DOT node has no path of its own. */
export interface ChildStep {
  segment?: string;
  step: Step;
}

interface StepKind<S> {
  /** It touches the world itself, not counting its children. */
  hasEffect: boolean;
  /** Its effect is a change, whatever its arguments are. */
  alwaysChanges?: true;
  /** It waits for something, so concurrent steps can overlap with it, and timing decides which ends first. */
  takesTime: boolean;
  /** However it runs, it adds only a few events to the history, so it is never worth a child workflow. */
  addsFewEvents(step: S): boolean;
  children(step: S): ChildStep[];
  /** The pipelines that it may call. */
  targets(step: S): Keyed<Target>[];
  /** Its parts that are a literal, an `!expr` or a `!secret`. */
  arguments(step: S): Keyed<Argument | Secret>[];
  /** Its other expressions and templates, apart from `if` and `label`. */
  formulas(step: S): Formula[];
  /** A few words on it, for when it has no label. */
  summary(step: S): string;
}

const none = () => [];
const always = () => true;
const never = () => false;
const itsOutput = ({ output = '' }: Step) => output;

const OWN_CODE: StepKind<WorkflowStep | ActivityStep> = {
  hasEffect: true,
  alwaysChanges: true,
  takesTime: true,
  addsFewEvents: always,
  children: none,
  targets: none,
  arguments: ({ queue, args }) => [
    ...keyed({ queue }),
    ...(Array.isArray(args) ? args.map((part, index) => ({ ...part, path: ['args', index] })) : keyed({ args })),
  ],
  formulas: none,
  summary: ({ name }) => name,
};

export const STEP_KINDS: { [K in Step['kind']]: StepKind<Extract<Step, { kind: K }>> } = {
  transform: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: always,
    children: none,
    targets: none,
    arguments: none,
    formulas: ({ value }) => expressions({ value }),
    summary: ({ output, value }) => output ?? value,
  },
  tool: {
    hasEffect: true,
    takesTime: true,
    addsFewEvents: always,
    children: none,
    targets: none,
    arguments: ({ args, env = {} }) => [...keyed(args, ['args']), ...keyed(env, ['env'])],
    formulas: none,
    summary: ({ name }) => name,
  },
  shell: {
    hasEffect: true,
    alwaysChanges: true,
    takesTime: true,
    addsFewEvents: always,
    children: none,
    targets: none,
    arguments: ({ command, stdin, cwd, env = {} }) => [...keyed({ command, stdin, cwd }), ...keyed(env, ['env'])],
    formulas: none,
    summary: ({ command }) => sourceOf(command),
  },
  agent: {
    hasEffect: true,
    takesTime: true,
    addsFewEvents: never,
    children: none,
    targets: none,
    arguments: ({ cwd }) => keyed({ cwd }),
    formulas: agentFormulas,
    summary: ({ prompt }) => prompt,
  },
  ask: {
    hasEffect: true,
    takesTime: true,
    addsFewEvents: ({ notify }) => notify === undefined,
    children: ({ notify }) => (notify ? [{ segment: 'notify', step: notify }] : []),
    targets: none,
    arguments: none,
    formulas: ({ prompt }) => [template('prompt', prompt)],
    summary: ({ prompt }) => prompt,
  },
  sleep: {
    hasEffect: false,
    takesTime: true,
    addsFewEvents: always,
    children: none,
    targets: none,
    arguments: (step) => keyed('for' in step ? { for: step.for } : { until: step.until }),
    formulas: none,
    summary: (step) => ('for' in step ? `for ${sourceOf(step.for)}` : `until ${sourceOf(step.until)}`),
  },
  wait: {
    hasEffect: false,
    takesTime: true,
    addsFewEvents: never,
    children: none,
    targets: none,
    arguments: ({ event, key }) => keyed({ event, key }),
    formulas: none,
    summary: ({ event }) => `for ${sourceOf(event)}`,
  },
  fail: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: always,
    children: none,
    targets: none,
    arguments: none,
    formulas: ({ message }) => [template('message', message)],
    summary: ({ message }) => message,
  },
  call: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: none,
    targets: ({ pipeline, pass }) => [{ pipeline, pass, path: [] }],
    arguments: ({ cwd }) => keyed({ cwd }),
    formulas: none,
    summary: ({ pipeline }) => pipeline,
  },
  remote_call: {
    hasEffect: true,
    alwaysChanges: true,
    takesTime: true,
    addsFewEvents: always,
    children: none,
    targets: none,
    arguments: ({ queue }) => keyed({ queue }),
    formulas: ({ pass }) => expressions(pass, ['pass']),
    summary: ({ pipeline }) => pipeline,
  },
  workflow: OWN_CODE,
  activity: OWN_CODE,
  match: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: none,
    targets: (step) => [...keyed(step.cases, ['cases']), ...keyed({ default: step.default })],
    arguments: none,
    formulas: ({ on }) => expressions({ on }),
    summary: ({ on }) => on,
  },
  steps: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: ({ steps }) => listed('steps', steps),
    targets: none,
    arguments: none,
    formulas: none,
    summary: itsOutput,
  },
  fold: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: (step) => [{ segment: 'do[*]', step: step.do }],
    targets: none,
    arguments: ({ over }) => listOf(over),
    formulas: ({ init, until }) => expressions({ init, until }),
    summary: itsOutput,
  },
  repeat: {
    hasEffect: false,
    takesTime: true,
    addsFewEvents: never,
    children: (step) => [{ segment: 'do[*]', step: step.do }],
    targets: none,
    arguments: none,
    formulas: ({ init, until }) => expressions({ init, until }),
    summary: ({ until }) => `until ${until}`,
  },
  for_each: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: (step) => [
      { segment: 'do[*]', step: step.do },
      { segment: 'collect', step: step.collect },
    ],
    targets: none,
    arguments: ({ over }) => listOf(over),
    formulas: none,
    summary: itsOutput,
  },
  parallel: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: ({ branches, collect }) => [...named('branches', branches), { segment: 'collect', step: collect }],
    targets: none,
    arguments: none,
    formulas: none,
    summary: itsOutput,
  },
  graph: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: ({ nodes }) => named('nodes', nodes),
    targets: none,
    arguments: none,
    formulas: ({ nodes, result }) => [
      ...nodes.flatMap((node) => expressions({ if: node.if }, ['nodes', node.name])),
      ...expressions({ result }),
    ],
    summary: itsOutput,
  },
  dot: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: never,
    children: ({ nodes, validators }) => [...named('nodes', nodes), ...checks(validators)],
    targets: none,
    arguments: none,
    formulas: none,
    summary: itsOutput,
  },
  node: {
    hasEffect: false,
    takesTime: false,
    addsFewEvents: ({ work }) => 'shell' in work || 'ask' in work,
    children: ({ work, validators }) => [
      ...('branches' in work ? named('branches', work.branches) : []),
      ...stepsOfWork(work).map((step, index) =>
        'planner' in work && index === 0 ? { segment: 'planner', step } : { step },
      ),
      ...checks(validators),
    ],
    targets: none,
    arguments: none,
    formulas: none,
    summary: ({ work }) => work.handler,
  },
};

export function kindOf(step: Step): StepKind<Step> {
  return STEP_KINDS[step.kind];
}

/** The steps of its kind, and then its `undo`. */
export function childrenOf(step: Step): ChildStep[] {
  const children = kindOf(step).children(step);
  return step.undo === undefined ? children : [...children, { segment: 'undo', step: step.undo }];
}

/** The key of a step's or a pipeline's lock, if that is an `!expr`. */
export function lockFormulas({ concurrency }: { concurrency?: Concurrency }): Formula[] {
  return concurrency && 'expr' in concurrency.key ? expressions({ key: concurrency.key.expr }, ['concurrency']) : [];
}

export function listed(key: string, steps: Step[]): ChildStep[] {
  return steps.map((step, index) => ({ segment: `${key}[${index}]`, step }));
}

export function expressions(sources: Record<string, string | undefined>, prefix: Formula['path'] = []): Formula[] {
  return Object.entries(sources).flatMap(([key, source]) => (source ? [{ source, path: [...prefix, key] }] : []));
}

export function template(key: string, source: string): Formula {
  return { source, path: [key], isTemplate: true };
}

function agentFormulas({ prompt, system, conversation, examples = [], attach = [] }: AgentStep): Formula[] {
  return [
    ...Object.entries({ prompt, system, conversation }).flatMap(([key, text]) =>
      text === undefined ? [] : template(key, text),
    ),
    ...examples.flatMap((example, index) =>
      Object.entries(example).map(([key, text]) => ({ ...template(key, text), path: ['examples', index, key] })),
    ),
    ...attach.map((part, index) => ({
      ...('expr' in part ? { source: part.expr } : template('attach', part.template)),
      path: ['attach', index],
    })),
  ];
}

function keyed<T extends object>(parts: Record<string, T | undefined>, prefix: string[] = []): Keyed<T>[] {
  return Object.entries(parts).flatMap(([key, part]) => (part ? [{ ...part, path: [...prefix, key] }] : []));
}

function named(key: string, entries: { name: string; do: Step }[]): ChildStep[] {
  return entries.map((entry) => ({ segment: `${key}.${entry.name}`, step: entry.do }));
}

function checks(validators: Validator[] = []): ChildStep[] {
  return validators.map(({ id, check }) => ({ segment: `validators.${id}`, step: check }));
}

function listOf(over: Argument): Keyed<Argument>[] {
  return keyed<Argument>('expr' in over ? { over } : { items: over });
}

function sourceOf(argument: Argument): string {
  return 'value' in argument ? String(argument.value) : argument.expr;
}
