/** From a workflow's call to the outcome of its effect. */
import { setTimeout as sleep } from 'node:timers/promises';
import { type Fault, messageOf, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { shellWord } from '../../common/text.ts';
import type { RemoteCall } from '../../protocol/activities.ts';
import type { Outcome } from '../../protocol/effects.ts';
import { codeOf } from '../../system/files.ts';
import { failing, inDoubt, once } from '../journal/once.ts';
import { takeEarlier } from '../reuse/take.ts';
import { mask, secretValues } from '../secrets.ts';
import type { Workspace } from '../workspace.ts';
import { conclude, judge, record } from './conclude.ts';
import { type Job, jobFor } from './job.ts';

const TRY_AGAIN_MS = 1000;

/** Whatever goes wrong is the outcome's fault. */
export async function perform(workspace: Workspace, request: RemoteCall): Promise<Outcome> {
  const job = await jobFor(workspace, request);
  const { run, call, after, journal, name, blank } = job;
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
  // Format 1 journaled these two types as answers, under the same key and with another hash.
  if (outcome.print !== blank.print && blank.type !== 'decision' && blank.type !== 'validation') {
    return unjournaled(inDoubt('before a crash it was begun with another input', run, call.step).fault);
  }
  if (outcome.reused === undefined && job.performer.settled !== undefined) await settle(job, outcome);
  return outcome;
}

/** The outcome stands whatever happens here, so a failure, such as the server being away, is only waited out. */
async function settle({ performer, effect, context }: Job, outcome: Outcome): Promise<void> {
  for (;;) {
    try {
      return await performer.settled?.(effect, outcome, context);
    } catch {
      await sleep(TRY_AGAIN_MS);
    }
  }
}

async function reuse(job: Job): Promise<Outcome | undefined> {
  const { workspace, run, call, journal, name, blank, performer, effect } = job;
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
    liveness: workspace.liveness,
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
  return record(journal, name, { ...blank, ...ended, ms: Date.now() - began, at: Date.now() }, ending);
}

function workspaceGone({ run, call, after }: Job): QanatError {
  return inDoubt(`no worker of its workspace (${after?.workspace}) is left`, run, call.step);
}

/** The journal could not be read or written. */
function journalFault(error: unknown, { journal, name, run, call }: Job): Fault {
  if (error instanceof QanatError) return error.fault;
  if (!journal.has('.')) return inDoubt(`its journal (${journal.dir}) is gone`, run, call.step).fault;
  const full = codeOf(error) === 'ENOSPC';
  const cause = full ? `the disk that holds ${journal.dir} is full` : `the journal failed (${messageOf(error)})`;
  const unsafe = journal.has(`${name}.0.go`) && journal.entry(name, 0)?.repeat === 'never';
  if (unsafe) return inDoubt(cause, run, call.step).fault;
  return {
    kind: 'setup',
    message: `The step could not be run, because ${cause}. Mend that, then \`qanat retry ${shellWord(run.id)}\`.`,
  };
}
