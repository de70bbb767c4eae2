/** What admission and `qanat doctor` check of a coding agent. */
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { AgentStep, Pipeline } from '../../dsl/plan.ts';
import type { Settings } from '../../project/settings.ts';
import type { CommandResult } from '../../protocol/effects.ts';
import { type ChosenCoder, chosenCoder } from '../model/resolve.ts';
import { configuredSandbox } from '../sandbox/confine.ts';
import { secretValues } from '../secrets.ts';
import { NO_USAGE } from './define.ts';
import { AgentEvents } from './events.ts';
import { codingCommand } from './launch.ts';
import { checkMayCode, resolveCoder } from './resolve.ts';

const TRIAL = { prompt: 'Reply with the word OK. Use no tool.', timeoutMs: 90_000, idempotencyKey: '' };

interface Launch {
  root: string;
  launcher: string;
  settings: Settings;
}

/** Throws unless a step that may use a coding agent can. */
export async function checkCodingStep(step: AgentStep, pipeline: Pipeline, launch: Launch, isCapped: boolean) {
  const { root, launcher, settings } = launch;
  if (pipeline.untrusted) {
    const advice = step.computed?.model ? 'Name the model, without !expr.' : 'Name another model.';
    throw new QanatError('denied', `A definition sent over MCP may not use a coding agent. ${advice}`);
  }
  if (step.computed?.model) return;
  const chosen = chosenCoder({ identity: step.identity ?? launcher, model: step.model }, settings) as ChosenCoder;
  if (step.cache)
    throw new QanatError(
      'invalid',
      "A coding agent cannot be cached: a hit would leave out its edits. Remove 'cache'.",
    );
  checkMayCode(chosen, step, launcher, settings);
  await resolveCoder(chosen, settings, root, isCapped);
  const sandbox = await configuredSandbox(settings, root);
  if (sandbox.kind === 'none')
    throw new QanatError('denied', `A coding agent runs only in a sandbox, and ${sandbox.reason}. ${sandbox.advice}.`);
}

/** Only a real run shows that its program, flags and login all work. It has an empty folder, and cannot write in the project. */
export async function tryCoder(chosen: ChosenCoder, settings: Settings, root: string): Promise<string> {
  const coder = await resolveCoder(chosen, settings, root, settings.config.safety.max_cost_usd !== undefined);
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'qanat-doctor-')));
  try {
    const runDir = join(scratch, 'dir');
    mkdirSync(runDir);
    const bounds = { root, runDir, cwd: runDir, untrusted: true, runDirOnly: true, settings };
    const { command, explain } = await codingCommand(coder, TRIAL, bounds);
    const [program = '', ...args] = command.argv;
    const result = await new Promise<CommandResult>((resolve) => {
      const options = { env: command.env, timeout: TRIAL.timeoutMs, maxBuffer: Infinity };
      const child = execFile(program, args, options, (_error, stdout, stderr) =>
        resolve({ code: child.exitCode ?? 143, stdout, stderr }),
      );
      child.stdin?.on('error', () => {}).end(TRIAL.prompt);
    });
    const events = new AgentEvents(coder, { ...TRIAL, before: NO_USAGE, secrets: secretValues(settings, []) });
    events.read(Buffer.from(`${result.stdout}\n`));
    events.checkEnd(explain(result));
    return coder.program;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
