import type { CliCommand } from '../command.ts';

type Entry = [summary: string, load: () => Promise<{ default: CliCommand }>];

/** In the order of `qanat --help`. Only the command that is asked for is loaded. */
export const COMMANDS: Record<string, Entry> = {
  run: ['Run a pipeline', () => import('./run.ts')],
  validate: ['Check pipelines without running them', () => import('./validate.ts')],
  test: ['Run the *.test.yaml files, with stubs for effects', () => import('./test.ts')],
  init: ['Make a project, or add a template to it', () => import('./init.ts')],
  list: ['List the pipelines, the tools or the triggers', () => import('./list.ts')],
  graph: ['Draw a pipeline or a run', () => import('./graph.ts')],
  runs: ['List runs', () => import('./runs.ts')],
  status: ['Show a run, or one of its steps', () => import('./status.ts')],
  logs: ["Print what a run's commands wrote and what its agents did", () => import('./logs.ts')],
  ui: ['Open the dashboard', () => import('./ui.ts')],
  attach: ['Watch a run and wait for its result', () => import('./attach.ts')],
  answer: ['Answer the question of a waiting run', () => import('./answer.ts')],
  cancel: ['Stop a run', () => import('./cancel.ts')],
  retry: ['Go on from a run that has ended, reusing its finished steps', () => import('./retry.ts')],
  inbox: ['List or acknowledge the results of detached runs', () => import('./inbox.ts')],
  clean: ['Remove old runs, with their logs and scratch folders', () => import('./clean.ts')],
  mcp: ['Let an agent launch pipelines, over MCP on stdio', () => import('./mcp.ts')],
  emit: ['Emit an event, for the triggers that take it', () => import('./emit.ts')],
  trigger: ['Fire a schedule now, or for each of its times in a span', () => import('./trigger.ts')],
  worker: ['Serve the task queue until stopped', () => import('./worker.ts')],
  up: ['Start the embedded server and worker', () => import('./up.ts')],
  down: ['Stop the embedded server and worker', () => import('./down.ts')],
  doctor: ['Check the set-up and say how to fix it', () => import('./doctor.ts')],
};
