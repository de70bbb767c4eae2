/**
 * Questions for people. The run's own workflow holds the open questions of all its children, so that the run's id is
 * enough to answer one. A child announces its question by a signal, and gets the answer by another.
 */
import {
  ApplicationFailure,
  CancellationScope,
  defineUpdate,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { QanatError } from '../../common/errors.ts';
import { isMap, type Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { clip, preview } from '../../common/text.ts';
import type { AnswerEffect, EffectCall, Outcome } from '../../protocol/effects.ts';
import { ANSWER_UPDATE, type Answer, type Question, type RunMemo } from '../../protocol/messages.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { digest } from './branch.ts';
import { type Commands, UNCOUNTED } from './commands.ts';
import type { Dispatcher } from './dispatcher.ts';
import { addOutcome, type Effects } from './effects.ts';
import type { RunConfig, Scope } from './engine.ts';
import { resultOf } from './errors.ts';
import { EVENTS_PER_CALL } from './history.ts';

type Call = EffectCall & { effect: AnswerEffect };
/** With a `call` it opens the question of `step`, and without one it closes it. */
type Notice = { step: string; asker: string; call?: Call };
/** Without an outcome, the question was refused because the run has asked too many. */
type AnswerNotice = { step: string; outcome?: Outcome };

const QUESTION_SIGNAL = 'question';
const ANSWER_SIGNAL = 'reply';
const QUESTIONS_IN_MEMO = 5;

export class Questions {
  private readonly open = new Map<string, { asker: string; call: Call; isBeingAnswered?: boolean }>();
  private readonly answers = new Map<string, AnswerNotice>();
  private asked = 0;

  constructor(
    private readonly commands: Commands,
    private readonly dispatcher: Dispatcher,
    private readonly effects: Effects,
  ) {}

  list(): Question[] {
    return [...this.open.values()].map(({ call }) => call.effect.question);
  }

  async ask(question: Omit<Question, 'step'>, scope: Scope, timeoutMs?: number): Promise<Json> {
    const { config, branch, path } = scope;
    const effect: AnswerEffect = { type: 'answer', question: { step: path, ...question } };
    const call = { ...this.effects.callFor(effect, scope, ''), effect };
    const summary = `${config.name}: ${path} earlier answer`;
    const earlier =
      call.since === undefined ? undefined : await this.dispatcher.dispatch({ call, config, branch, summary });
    const outcome = earlier?.reused === undefined ? await this.awaitAnswer(call, scope, timeoutMs) : earlier;
    if (outcome === undefined) {
      scope.stop.check();
      throw new QanatError('timeout', `Nobody answered within ${(timeoutMs as number) / 1000} s.`);
    }
    addOutcome(outcome, scope);
    return resultOf(outcome);
  }

  /** Makes this workflow the one that holds the run's questions and takes their answers. */
  serve(config: RunConfig, workspace: string): void {
    this.commands.onSignal<Notice>(QUESTION_SIGNAL, (notice) => this.register(notice));
    setHandler(
      defineUpdate<void, [Answer]>(ANSWER_UPDATE),
      (given) => CancellationScope.nonCancellable(() => this.accept(given, config, workspace)),
      { validator: (given) => void this.find(given) },
    );
  }

  /** Gives `undefined` when the time is up or the scope is stopped. */
  private async awaitAnswer(call: Call, { config, stop }: Scope, timeoutMs?: number): Promise<Outcome | undefined> {
    const { commands, answers } = this;
    const { step } = call;
    const [asker, run] = [workflowInfo().workflowId, config.context.id];
    const notify = (notice: Notice) =>
      asker === run ? this.register(notice) : commands.signal(run, QUESTION_SIGNAL, notice);
    const stopListening = commands.onSignal<AnswerNotice>(ANSWER_SIGNAL, (notice) => answers.set(notice.step, notice));
    answers.delete(step);
    commands.history.add(EVENTS_PER_CALL);
    await notify({ step, asker, call });

    const summary = clip(`${config.name}: ${step} waits for an answer`, 120);
    await commands.wait(() => answers.has(step) || stop.requested, timeoutMs, summary, UNCOUNTED);
    stopListening();
    const answer = answers.get(step);
    if (answer === undefined) await notify({ step, asker });
    else if (answer.outcome === undefined) {
      throw new QanatError('limit', `The run has asked ${LIMITS.questionsPerRun} questions, which is the limit.`);
    }
    return answer?.outcome;
  }

  /** Has a worker check the answer and journal it, and then passes it to the step that asked. */
  private async accept(given: Answer, config: RunConfig, workspace: string): Promise<void> {
    const entry = this.find(given);
    const { call, asker } = entry;
    entry.isBeingAnswered = true;
    const key = `${call.key}${digest(JSON.stringify(given.answer))}`;
    const outcome = await this.dispatcher.dispatch({
      call: { ...call, key, since: undefined, effect: { ...call.effect, answer: given.answer } },
      config,
      branch: { workspace },
      summary: `${config.name}: ${call.step} answer`,
    });
    entry.isBeingAnswered = false;
    if (outcome.fault !== undefined && outcome.fault.kind !== 'rejected') throw refusal(outcome.fault.message);
    this.register({ step: call.step, asker });
    // Nothing may act on an answer that a crash could still take back.
    await this.commands.endTask();
    await this.reply(asker, { step: call.step, outcome });
  }

  private register({ step, asker, call }: Notice): void {
    if (call === undefined) this.open.delete(step);
    else if (++this.asked > LIMITS.questionsPerRun) void this.reply(asker, { step });
    else this.open.set(step, { asker, call });
    const first = this.list().slice(0, QUESTIONS_IN_MEMO);
    const questions = first.map(({ step, prompt, choices }) => ({ step, prompt: clip(prompt, 200), choices }));
    upsertMemo({ questions } satisfies RunMemo);
  }

  private async reply(asker: string, notice: AnswerNotice): Promise<void> {
    if (asker === workflowInfo().workflowId) this.answers.set(notice.step, notice);
    else await this.commands.signal(asker, ANSWER_SIGNAL, notice);
  }

  /** The question that an answer is for. Throws the reason if the answer cannot be taken. */
  private find(given: Answer) {
    if (isUnsigned(given)) throw refusal("Only the project's owner may answer on the embedded server.", 'denied');
    if (!isMap(given) || given.answer === undefined)
      throw refusal('An answer has the form {"answer": ..., "step": ...}.');
    const steps = [...this.open.keys()];
    if (steps.length === 0) throw refusal('The run has no open question.');
    const listed = clip(steps.join(', '), 500);
    if (given.step === undefined && steps.length > 1) throw refusal(`Several questions are open. Name one: ${listed}.`);
    const entry = this.open.get(given.step ?? (steps[0] as string));
    if (entry === undefined) throw refusal(`No question is open at ${given.step}. Open: ${listed}.`);
    if (entry.isBeingAnswered) throw refusal('The question has just been answered.');
    const { choices } = entry.call.effect.question;
    if (choices !== undefined && !choices.includes(given.answer as string)) {
      throw refusal(`${preview(given.answer, 80)} is not one of the choices: ${choices.join(', ')}.`);
    }
    return entry;
  }
}

function refusal(message: string, type = 'invalid'): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, type);
}
