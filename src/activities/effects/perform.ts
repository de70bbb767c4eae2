/** Performs one effect: takes its outcome from the journal, an earlier run or the cache, or else does its work once. */

import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, messageOf, QanatError } from '../../common/errors.ts';
import { inDoubt } from '../../common/in-doubt.ts';
import type { Json } from '../../common/json.ts';
import { isWhole, shown } from '../../common/masks.ts';
import { clip, shellWord } from '../../common/text.ts';
import { withCurrentPaths } from '../../project/location.ts';
import type { Settings } from '../../project/settings.ts';
import type { RemoteCall } from '../../protocol/activities.ts';
import { type Effect, type EffectCall, LARGE_STDIN, type Outcome, type RunContext } from '../../protocol/effects.ts';
import { isDiskFull } from '../../system/files.ts';
import { sha256 } from '../../system/hash.ts';
import { CachedCall, type Found } from '../cache/cached-call.ts';
import { RepeatedFailure } from '../failures.ts';
import { Journal, nameOf, runFolder } from '../journal/journal.ts';
import { failing, once } from '../journal/once.ts';
import { AgentLog } from '../logs/agent-log.ts';
import { CommandLog } from '../logs/command-log.ts';
import { chosenCoder } from '../model/resolve.ts';
import { accessOf } from '../reuse/earlier.ts';
import { noteRead } from '../reuse/files.ts';
import { idempotencyKeyOf, takeEarlier } from '../reuse/take.ts';
import { worktreePath } from '../sandbox/bounds.ts';
import { scratchIdOf } from '../scratch.ts';
import { mask, secretLines, secretValues } from '../secrets.ts';
import { withoutLostSecrets } from '../settings/lost-secret.ts';
import { shellPerformer } from '../shell/performer.ts';
import { toolPerformer } from '../tools/performer.ts';
import type { Workspace } from '../workspace.ts';
import { worktreePerformer } from '../worktrees/performer.ts';
import { answerPerformer, decisionPerformer, linkPerformer, validationPerformer } from './answer.ts';
import { externalPerformer } from './external.ts';
import { maskEnding, prepareWhole } from './masking.ts';
import { faultInResult, resultOrFault, saveOutcome } from './outcome.ts';
import { awaitPace } from './pace.ts';
import { type EffectContext, inputHash, type Performer } from './performer.ts';
import { statusFilePerformer } from './status-file.ts';

const INPUT_CHARS = 400;
const TRY_AGAIN_MS = 1000;

/** An effect, with all that is needed to perform it. */
interface Job extends RemoteCall {
  workspace: Workspace;
  journal: Journal;
  /** Of its files in the journal. */
  name: string;
  performer: Performer<Effect>;
  /** A large stdin has been replaced by its digest. */
  effect: Effect;
  /** The fields of the outcome that are known before any work. */
  base: Outcome;
  context: EffectContext;
  secrets: string[];
  abort: AbortController;
}

/**
 * A failure of the effect or of the journal is the outcome's `fault`. It rejects only if the worker cannot load its
 * settings or the effect's code. Nothing has begun then, and Temporal tries the activity again.
 *
 * @param onLog is given the effect's log before its work begins.
 */
export async function perform(
  workspace: Workspace,
  request: RemoteCall,
  onLog: (log: CommandLog, agentLog?: AgentLog) => void,
): Promise<Outcome> {
  const job = await jobFor(workspace, request);
  const { run, call, after, journal, name, base } = job;
  const unjournaled = (fault: Fault): Outcome => ({ ...base, stdin: undefined, fault });
  if (after?.fate === 'lost') return unjournaled(workspaceGone(job).fault);

  const cached = call.cache && after === undefined ? new CachedCall(job, call.cache) : undefined;
  let outcome: Outcome;
  try {
    if (base.stdin !== undefined && call.effect.type === 'shell' && !journal.has(`${base.stdin}.stdin`)) {
      journal.put(`${base.stdin}.stdin`, call.effect.stdin, true);
    }
    outcome =
      journal.outcome(name) ??
      (await reuse(job)) ??
      (cached && (await fromCache(job, cached))) ??
      (await doWork(job, onLog));
    if (cached) outcome = await cached.keep(outcome);
  } catch (error) {
    return unjournaled(journalFault(error, job));
  } finally {
    if (cached) await cached.release();
  }
  // Format 1 journaled these two types as answers, under the same key and with another hash.
  if (outcome.print !== base.print && base.type !== 'decision' && base.type !== 'validation') {
    return unjournaled(inDoubt('before a crash it was started with another input', run, call.step).fault);
  }
  const isPerformed = outcome.reused === undefined && !outcome.cached;
  if (isPerformed && job.performer.afterOutcome !== undefined) await runAfterOutcome(job, outcome);
  return outcome;
}

/**
 * For calls with `onlyHit`. Each is a whole item of a fan-out, so nothing can depend on its result before the history
 * has it, and the journal need not.
 */
export function takeHits(workspace: Workspace, run: RunContext, calls: EffectCall[]): Promise<Outcome | undefined>[] {
  const shared = { journal: Journal.of(workspace.project.stateDir, run.journal), settings: workspace.settingsOf(run) };
  return calls.map(async (call) => {
    const job = await jobFor(workspace, { run, call }, shared);
    const found = call.cache && (await new CachedCall(job, call.cache).peek());
    return found && { ...outcomeOf(job, found, Date.now()), stdin: undefined };
  });
}

async function jobFor(
  workspace: Workspace,
  request: RemoteCall,
  shared?: { journal: Journal; settings: Promise<Settings> },
): Promise<Job> {
  const { run, call } = request;
  const { project, tools, client } = workspace;
  const { effect, stdin } = withoutLargeStdin(call);
  const settings = await (shared?.settings ?? workspace.settingsOf(run));
  const coder =
    effect.type === 'model' &&
    chosenCoder({ identity: effect.grant.identity ?? run.launcher, model: effect.model }, settings);
  const performer: Performer<Effect> = coder
    ? (await import('../coding/performer.ts')).codingPerformer(coder)
    : await performerOf(effect);
  const journal = shared?.journal ?? Journal.of(project.stateDir, run.journal);
  const id = sha256(`${run.journal} ${call.key}`);
  const { worktree } = call;
  // What was done in one worktree was not done in another, or in the project.
  const hashOf = (input: Json) => inputHash(effect.type, worktree ? [input, worktree.ids] : input);
  const base: Outcome = {
    key: call.key,
    step: call.step,
    type: effect.type,
    id: id.slice(0, 16),
    label: call.label,
    print: hashOf(performer.input(effect)),
    lineage: call.lineage || undefined,
    rounds: call.rounds,
    afterFailure: call.afterFailure,
    epochs: call.epochs,
    access: effect.type === 'shell' && effect.idempotent ? 'change' : undefined,
    input: clip(performer.describe(effect), INPUT_CHARS),
    ms: 0,
    passes: call.passes,
    stdin,
    isolated: worktree && true,
    ...performer.fields?.(effect),
  };
  if (call.undone) base.idempotencyKey = idempotencyKeyOf(`${run.journal} ${call.undone}`, base);
  const abort = new AbortController();
  const context: EffectContext = {
    run,
    root: project.root,
    runDir: runFolder(project.stateDir, scratchIdOf(run)),
    settings,
    tools,
    client,
    workspace,
    effectId: id.slice(0, 32),
    idempotencyKey: base.idempotencyKey ?? idempotencyKeyOf(run.journal, base),
    // Making it costs as much as a hit in the cache, and only calls need it.
    get signal() {
      return abort.signal;
    },
    notes: {
      read: (note) => journal.read(`${nameOf(note)}.note`),
      write: (note, value) => void journal.add(`${nameOf(note)}.note`, value),
    },
  };
  context.worktrees = worktree?.ids.map((each) => worktreePath(context, each));
  const reuseInput = performer.reuseInput?.(effect, context);
  if (reuseInput !== undefined) base.reuseHash = hashOf(reuseInput);
  const secrets = secretValues(context.settings, run.secrets);
  if (!coder) context.agentLog = AgentLog.of(effect, base, secrets);
  const job = { ...request, workspace, journal, name: nameOf(call.key), performer, base, context, secrets, abort };
  return {
    ...job,
    effect: coder || ['shell', 'tool', 'attachment'].includes(effect.type) ? withCurrentPaths(effect, project) : effect,
  };
}

export async function performerOf({ type }: Effect): Promise<Performer<Effect>> {
  if (type === 'model') return (await import('../model/performer.ts')).modelPerformer;
  if (type === 'attachment') return (await import('../model/attachments.ts')).attachmentPerformer;
  if (type === 'conversation') return (await import('../model/conversation.ts')).conversationPerformer;
  return {
    shell: shellPerformer,
    tool: toolPerformer,
    external: externalPerformer,
    worktree: worktreePerformer,
    answer: answerPerformer,
    decision: decisionPerformer,
    validation: validationPerformer,
    link: linkPerformer,
    status_file: statusFilePerformer,
  }[type];
}

export function withoutLargeStdin({ effect, stdin }: EffectCall): { effect: Effect; stdin?: string } {
  if (effect.type !== 'shell') return { effect };
  if (stdin === undefined && (effect.stdin.length < LARGE_STDIN || !isWhole(effect.stdin))) return { effect };
  const digest = stdin ?? sha256(effect.stdin);
  return { effect: { ...effect, stdin: `(large: ${digest})` }, stdin: digest };
}

/** In a retry: gives the outcome if the effect is not to be performed, and otherwise adds what it takes over to the job. */
async function reuse(job: Job): Promise<Outcome | undefined> {
  const { workspace, run, call, journal, name, base, performer, effect, context } = job;
  if (call.since === undefined) return undefined;
  // Only the tool itself knows what a call of it does.
  const prepared = effect.type === 'tool' ? prepareWhole(performer, effect, context).catch(failing) : undefined;
  const access = prepared ? (await prepared).access : accessOf(base);
  const checkResult = (result: Json) => faultFor(job, { result: decodedAgain(job, result) });
  const taken = await takeEarlier(workspace, { run, call, base, access, checkResult });
  if ('fields' in taken) {
    Object.assign(base, taken.fields);
    context.idempotencyKey = base.idempotencyKey ?? context.idempotencyKey;
    return undefined;
  }
  // Before a crash, the rules may have decided otherwise, and what has begun must be finished.
  if (journal.entry(name, 0) !== undefined) return undefined;
  if (taken.outcome.read) noteRead(dirname(context.runDir), taken.outcome.read);
  const { result } = taken.outcome;
  return journal.publish(name, { ...taken.outcome, result: result && decodedAgain(job, result) });
}

function decodedAgain({ performer, effect, context }: Job, result: Json): Json {
  return performer.decodeAgain?.(effect, result, context) ?? result;
}

/** A hit needs no sync: as with a read, nothing has happened if a power cut takes it away. */
async function fromCache(job: Job, cached: CachedCall): Promise<Outcome | undefined> {
  const began = Date.now();
  const found = await cached.find();
  return found && job.journal.publish(job.name, outcomeOf(job, found, began));
}

function outcomeOf({ base, context }: Job, found: Found, began: number): Outcome {
  const at = Date.now();
  return { ...base, ...maskEnding({ input: base.input, ...found }, base.type, context), ms: at - began, at };
}

async function doWork(job: Job, onLog: (log: CommandLog, agentLog?: AgentLog) => void): Promise<Outcome> {
  const { workspace, run, after, journal, name, base, performer, effect, context, secrets, abort } = job;
  const { key, step, type, print, reuseHash, lineage, rounds, afterFailure, epochs, input, stdin } = base;
  if (job.call.pace) await awaitPace(run, job.call.pace);
  const began = Date.now();
  let work = await prepareWhole(performer, effect, context).catch(failing);
  if (after !== undefined && work.repeat === 'never') work = failing(workspaceGone(job));
  if (context.worktrees?.some((path) => !existsSync(path))) work = failing(worktreeGone(job));
  base.access ??= work.access;
  const monitor = 'command' in work ? work.monitor : undefined;
  const commandLog = new CommandLog(run, secrets, after && workspace.id, monitor !== undefined);
  onLog(commandLog, context.agentLog);

  const ended = await once({
    liveness: workspace.liveness,
    pool: workspace.pool,
    run,
    journal,
    name,
    subject: { key, step, type, print, reuseHash, lineage, rounds, afterFailure, epochs, access: base.access },
    work,
    abort,
    timeoutMs: effect.timeoutMs,
    stdinFile: stdin && journal.path(`${stdin}.stdin`),
    secrets,
    monitor,
    // Output that may hold a lost secret is not shown before all of it has been checked.
    log: context.settings.lostSecretIn ? undefined : commandLog,
  });
  const attempt = withoutLostSecrets(ended, context.settings);
  const done = maskEnding({ input, ...resultOrFault(attempt, work, run, base) }, type, context);
  const log = commandLog.finish('result' in attempt ? attempt.result : undefined, done.result, type === 'shell');
  const outcome = { ...base, ...done, fault: faultFor(job, done), log, ms: Date.now() - began, at: Date.now() };
  return saveOutcome(run, journal, name, outcome, attempt);
}

/** An error quotes output and is printed, so it is masked like a log. */
function faultFor({ performer, effect, secrets }: Job, done: Pick<Outcome, 'result' | 'fault'>): Fault | undefined {
  const fault = done.fault ?? faultInResult(performer, effect, done.result as Json);
  if (fault === undefined) return undefined;
  const { message, stdout, stderr } = fault;
  const [text, out, err] = mask(shown([message, stdout, stderr]), secretLines(secrets));
  return { ...fault, message: text as string, stdout: out, stderr: err };
}

/** The outcome is final by now. So a failure here, such as a server that is down, only means waiting and trying again. */
async function runAfterOutcome({ run, call, performer, effect, context }: Job, outcome: Outcome): Promise<void> {
  const failure = new RepeatedFailure(run.id, `Finishing ${call.step}`);
  for (;;) {
    try {
      await performer.afterOutcome?.(effect, outcome, context);
      return failure.ended();
    } catch (error) {
      failure.failed(error);
      await sleep(TRY_AGAIN_MS);
    }
  }
}

function workspaceGone({ run, call, after }: Job): QanatError {
  return inDoubt(`no worker of its workspace (${after?.workspace}) is left`, run, call.step);
}

function worktreeGone({ run, call }: Job): QanatError {
  const step = call.worktree?.step ?? call.step;
  const command = `qanat retry ${shellWord(run.id)} --from ${shellWord(step)}`;
  return new QanatError(
    'stale',
    `The worktree of ${step} is gone. Run \`${command}\` to do its work again in a new one.`,
  );
}

/** The journal could not be read or written. */
function journalFault(error: unknown, { journal, name, run, call }: Job): Fault {
  if (error instanceof QanatError) return error.fault;
  if (!journal.has('.')) return inDoubt(`its journal (${journal.dir}) is gone`, run, call.step).fault;
  const full = isDiskFull(error);
  const cause = full ? `the disk that holds ${journal.dir} is full` : `the journal failed (${messageOf(error)})`;
  if (journal.mayHaveHappened(name)) return inDoubt(cause, run, call.step).fault;
  return {
    kind: 'setup',
    message: `The step could not be run, because ${cause}. Fix that, then run \`qanat retry ${shellWord(run.id)}\`.`,
  };
}
