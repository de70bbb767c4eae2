import type { Step } from '../plan.ts';
import type { StepForm } from '../yaml/step-form.ts';
import { agent } from './agent.ts';
import { ask } from './ask.ts';
import { call } from './call.ts';
import { activity, workflow } from './external.ts';
import { fail } from './fail.ts';
import { fold } from './fold.ts';
import { forEach } from './for-each.ts';
import { graph } from './graph.ts';
import { match } from './match.ts';
import { parallel } from './parallel.ts';
import { repeat } from './repeat.ts';
import { shell } from './shell.ts';
import { sleep } from './sleep.ts';
import { steps } from './steps.ts';
import { tool } from './tool.ts';
import { transform } from './transform.ts';
import { wait } from './wait.ts';

/** How each kind of step is written, by the key that names it. `call` also makes a `remote_call`, and DOT the other two. */
export const STEP_FORMS: Record<Exclude<Step['kind'], 'dot' | 'node' | 'remote_call'>, StepForm> = {
  transform,
  tool,
  shell,
  agent,
  call,
  match,
  fold,
  repeat,
  for_each: forEach,
  parallel,
  steps,
  fail,
  ask,
  sleep,
  wait,
  graph,
  workflow,
  activity,
};
