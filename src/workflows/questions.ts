/** Open questions. The run's own workflow holds those of all its children, so that one id is enough to answer. */
import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineUpdate,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { QanatError } from '../common/errors.ts';
import { isMap } from '../common/json.ts';
import { LIMITS } from '../common/limits.ts';
import { clip, preview } from '../common/text.ts';
import type { AnswerEffect, EffectCall, Outcome } from '../protocol/effects.ts';
import { ANSWER_UPDATE, type Answer, type Question, type RunMemo } from '../protocol/messages.ts';
import { isUnsigned } from '../protocol/unsigned.ts';
import { dispatch } from './dispatch.ts';
import { commit, EVENTS_PER_CALL, record } from './history.ts';
import type { Charter, Scope } from './scope.ts';
import { hear, tell } from './signals.ts';
import { digest, type Thread } from './thread.ts';

type Call = EffectCall & { effect: AnswerEffect };
/** With a `call` it opens the question of `step`, and without one it takes it back. */
type Notice = { step: string; asker: string; call?: Call };
type Reply = { step: string; outcome?: Outcome };

const QUESTION_SIGNAL = 'question';
const REPLY_SIGNAL = 'reply';
const IN_MEMO = 5;

const open = new Map<string, { asker: string; call: Call; checking?: true }>();
const replies = new Map<string, Reply>();
let asked = 0;

export function openQuestions(): Question[] {
  return [...open.values()].map(({ call }) => call.effect.question);
}

/** Waits for the outcome of an answer. Gives `undefined` when the time is up or the scope is stopped. */
export async function awaitAnswer(call: Call, scope: Scope, timeoutMs?: number): Promise<Outcome | undefined> {
  const { step } = call;
  const asker = workflowInfo().workflowId;
  const run = scope.charter.context.id;
  const notify = (notice: Notice) => (asker === run ? register(notice) : tell(run, QUESTION_SIGNAL, notice));
  hear<Reply>(REPLY_SIGNAL, (reply) => replies.set(reply.step, reply));
  replies.delete(step);
  record(EVENTS_PER_CALL, 0);
  await notify({ step, asker, call });

  const over = () => replies.has(step) || scope.stop.requested;
  const summary = clip(`${scope.charter.name}: ${step} waits for an answer`, 120);
  await (timeoutMs === undefined ? condition(over) : condition(over, timeoutMs, { summary }));
  const reply = replies.get(step);
  if (reply === undefined) await notify({ step, asker });
  else if (reply.outcome === undefined) {
    throw new QanatError('limit', `The run has asked ${LIMITS.questionsPerRun} questions, which is the limit.`);
  }
  return reply?.outcome;
}

export function serveQuestions(charter: Charter, thread: Pick<Thread, 'workspace'>): void {
  hear<Notice>(QUESTION_SIGNAL, register);
  const accept = async (given: Answer): Promise<void> => {
    const entry = find(given);
    const { call, asker } = entry;
    entry.checking = true;
    const key = `${call.key}${digest(JSON.stringify(given.answer))}`;
    const checked = { ...call, key, since: undefined, effect: { ...call.effect, answer: given.answer } };
    const outcome = await dispatch({ call: checked, charter, thread, summary: `${charter.name}: ${call.step} answer` });
    entry.checking = undefined;
    if (outcome.fault !== undefined && outcome.fault.kind !== 'rejected') throw refusal(outcome.fault.message);
    register({ step: call.step, asker });
    // Nothing may act on an answer that a crash could still take back.
    await commit();
    await reply(asker, { step: call.step, outcome });
  };
  setHandler(
    defineUpdate<void, [Answer]>(ANSWER_UPDATE),
    (given) => CancellationScope.nonCancellable(() => accept(given)),
    {
      validator: (given) => void find(given),
    },
  );
}

function register({ step, asker, call }: Notice): void {
  if (call === undefined) open.delete(step);
  else if (++asked > LIMITS.questionsPerRun) void reply(asker, { step });
  else open.set(step, { asker, call });
  const first = openQuestions().slice(0, IN_MEMO);
  const questions = first.map(({ step, prompt, choices }) => ({ step, prompt: clip(prompt, 200), choices }));
  upsertMemo({ questions } satisfies RunMemo);
}

async function reply(asker: string, message: Reply): Promise<void> {
  if (asker === workflowInfo().workflowId) replies.set(message.step, message);
  else await tell(asker, REPLY_SIGNAL, message);
}

/** The question that an answer is for. Throws the reason if it cannot be taken. */
function find(given: Answer) {
  if (isUnsigned(given)) throw refusal("Only the project's owner may answer on the embedded server.", 'denied');
  if (!isMap(given) || given.answer === undefined)
    throw refusal('An answer has the form {"answer": ..., "step": ...}.');
  const steps = [...open.keys()];
  if (steps.length === 0) throw refusal('The run has no open question.');
  const listed = clip(steps.join(', '), 500);
  if (given.step === undefined && steps.length > 1) throw refusal(`Several questions are open. Name one: ${listed}.`);
  const entry = open.get(given.step ?? (steps[0] as string));
  if (entry === undefined) throw refusal(`No question is open at ${given.step}. Open: ${listed}.`);
  if (entry.checking) throw refusal('The question has just been answered.');
  const { choices } = entry.call.effect.question;
  if (choices !== undefined && !choices.includes(given.answer as string)) {
    throw refusal(`${preview(given.answer, 80)} is not one of the choices: ${choices.join(', ')}.`);
  }
  return entry;
}

function refusal(message: string, type = 'invalid'): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, type);
}
