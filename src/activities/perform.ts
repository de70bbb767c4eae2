/** From a workflow's call to the outcome of its effect. */
import { setTimeout as sleep } from 'node:timers/promises';
import { clip } from '../dsl/clip.ts';
import { type Fault, messageOf, QanatError } from '../dsl/errors.ts';
import type { Json } from '../dsl/json.ts';
import { shellWord } from '../dsl/shell-word.ts';
import type { RemoteCall } from '../protocol/activities.ts';
import { type Effect, type EffectCall, keyParts, LARGE_STDIN, type Outcome } from '../protocol/effects.ts';
import { answerPerformer } from './answer.ts';
import { conclude, judge, record } from './conclude.ts';
import { sha256 } from './journal/files.ts';
import { Journal, nameOf, runFolder } from './journal/journal.ts';
import { failing, inDoubt, once } from './journal/once.ts';
import type { EffectContext, Performer } from './performer.ts';
import { takeEarlier } from './reuse/take.ts';
import { mask, secretValues } from './secrets.ts';
import { shellPerformer } from './shell/performer.ts';
import { toolPerformer } from './tools/performer.ts';
import type { Workspace } from './workspace.ts';

const INPUT_CHARS = 400;
const TRY_AGAIN_MS = 1000;

/** One effect on its way through a worker. */
interface Job extends RemoteCall {
  workspace: Workspace;
  journal: Journal;
  name: string;
  performer: Performer<Effect>;
  /** A large stdin has been replaced by its digest. */
  effect: Effect;
  /** What is known of the outcome before any work. */
  blank: Outcome;
  context: EffectContext;
  abort: AbortController;
}

/** Whatever goes wrong is the outcome's fault. */
export async function perform(workspace: Workspace, request: RemoteCall): Promise<Outcome> {
  const job = await jobFor(workspace, request);
  const { run, call, after, journal, name, blank, performer, effect, context } = job;
  const unjournaled = (fault: Fault): Outcome => ({ ...blank, stdin: undefined, fault });
  if (after?.fate === 'lost') return unjournaled(workspaceGone(job).fault);

  let outcome: Outcome;
  try {
    if (blank.stdin !== undefined && call.effect.type === 'shell' && !journal.has(`${blank.stdin}.stdin`)) {
      journal.put(`${blank.stdin}.stdin`, call.effect.stdin, true);
    }
    outcome = journal.outcome(name) ?? (await reuse(job)) ?? (await work(job));
  } catch (error) {
    return unjournaled(journalFault(error, job));
  }
  if (outcome.print !== blank.print) {
    return unjournaled(inDoubt('before a crash it was begun with another input', run, call.step).fault);
  }
  for (let settled = outcome.reused !== undefined || !performer.settled; !settled; ) {
    settled =
      (await performer.settled?.(effect, outcome, context).then(
        () => true,
        () => sleep(TRY_AGAIN_MS, false),
      )) === true;
  }
  return outcome;
}

async function reuse({
  workspace,
  run,
  call,
  journal,
  name,
  blank,
  performer,
  effect,
}: Job): Promise<Outcome | undefined> {
  if (call.since === undefined || journal.entry(name, 0) !== undefined) return undefined;
  const earlier = await takeEarlier(workspace, run, blank, call.since, (result) => judge(performer, effect, result));
  return earlier && journal.publish(name, earlier);
}

async function work(job: Job): Promise<Outcome> {
  const { workspace, run, after, journal, name, blank, performer, effect, context, abort } = job;
  const { key, step, type, print, lineage, input, stdin } = blank;
  const began = Date.now();
  let work = await (async () => performer.prepare(effect, context))().catch(failing);
  if (after !== undefined && work.repeat === 'never') work = failing(workspaceGone(job));
  const secrets = secretValues(context.settings, run.secrets);

  const ending = await once({
    presence: workspace.presence,
    pool: workspace.pool,
    run,
    journal,
    name,
    subject: { key, step, type, print, lineage },
    work,
    abort,
    timeoutMs: effect.timeoutMs,
    stdinFile: stdin && journal.path(`${stdin}.stdin`),
    secrets,
  });
  const ended = mask({ input, ...conclude(ending, work, run, blank) }, secrets);
  ended.fault ??= judge(performer, effect, ended.result as Json);
  return record(journal, name, { ...blank, ...ended, ms: Date.now() - began }, ending);
}

async function jobFor(workspace: Workspace, request: RemoteCall): Promise<Job> {
  const { run, call } = request;
  const { project, tools, client } = workspace;
  const { effect, stdin } = withoutLargeStdin(call);
  const performer = await performerOf(effect);
  const journal = Journal.of(project.stateDir, run.journal);
  const id = sha256(`${run.journal} ${call.key}`);
  const blank: Outcome = {
    key: call.key,
    step: call.step,
    type: effect.type,
    id: id.slice(0, 16),
    print: sha256(JSON.stringify([effect.type, performer.input(effect)])).slice(0, 24),
    lineage: call.lineage || undefined,
    input: clip(performer.describe(effect), INPUT_CHARS),
    ms: 0,
    passes: call.passes,
    stdin,
  };
  const abort = new AbortController();
  const context: EffectContext = {
    run,
    root: project.root,
    runDir: runFolder(project.stateDir, run.journal),
    settings: await workspace.settings(),
    tools,
    client,
    effectId: id.slice(0, 32),
    idempotencyKey: sha256(JSON.stringify([run.journal, call.step, keyParts(call).turn, blank.print])).slice(0, 32),
    signal: abort.signal,
    notes: {
      read: (note) => journal.read(`${nameOf(note)}.note`),
      write: (note, value) => journal.replace(`${nameOf(note)}.note`, JSON.stringify(value)),
    },
  };
  return { ...request, workspace, journal, name: nameOf(call.key), performer, effect, blank, context, abort };
}

async function performerOf({ type }: Effect): Promise<Performer<Effect>> {
  if (type === 'model') return (await import('./model/performer.ts')).modelPerformer;
  return { shell: shellPerformer, tool: toolPerformer, answer: answerPerformer }[type];
}

function withoutLargeStdin({ effect, stdin }: EffectCall): { effect: Effect; stdin?: string } {
  if (effect.type !== 'shell' || (stdin === undefined && effect.stdin.length < LARGE_STDIN)) return { effect };
  const digest = stdin ?? sha256(effect.stdin);
  return { effect: { ...effect, stdin: `(large: ${digest})` }, stdin: digest };
}

function workspaceGone({ run, call, after }: Job): QanatError {
  return inDoubt(`no worker of its workspace (${after?.workspace}) is left`, run, call.step);
}

/** The journal could not be read or written. */
function journalFault(error: unknown, { journal, name, run, call }: Job): Fault {
  if (error instanceof QanatError) return error.fault;
  if (!journal.has('.')) return inDoubt(`its journal (${journal.dir}) is gone`, run, call.step).fault;
  const full = (error as NodeJS.ErrnoException).code === 'ENOSPC';
  const cause = full ? `the disk that holds ${journal.dir} is full` : `the journal failed (${messageOf(error)})`;
  const unsafe = journal.has(`${name}.0.go`) && journal.entry(name, 0)?.repeat === 'never';
  if (unsafe) return inDoubt(cause, run, call.step).fault;
  return {
    kind: 'setup',
    message: `The step could not be run, because ${cause}. Mend that, then \`qanat retry ${shellWord(run.id)}\`.`,
  };
}
