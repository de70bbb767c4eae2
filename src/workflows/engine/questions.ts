/**
 * Questions for people. The run's own workflow holds the open questions of all its children, so that the run's id is
 * enough to answer one. A child announces its question by a signal, and gets the answer by another.
 */
import {
  ApplicationFailure,
  CancellationScope,
  defineQuery,
  defineUpdate,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { QanatError } from '../../common/errors.ts';
import { isMap, type Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { clip, preview } from '../../common/text.ts';
import type { AnswerEffect, AnswerLink, EffectCall, Outcome } from '../../protocol/effects.ts';
import {
  ANSWER_UPDATE,
  type Answer,
  choiceFor,
  LINK_SECRET_PREFIX,
  QUESTION_QUERY,
  type Question,
  type RunMemo,
} from '../../protocol/messages.ts';
import { ANSWER_WAYS, type Answered } from '../../protocol/records.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { aside, digest } from './branch.ts';
import { type Commands, UNCOUNTED } from './commands.ts';
import type { Dispatcher } from './dispatcher.ts';
import { addOutcome, type Effects } from './effects.ts';
import type { Notify, RunConfig, Scope } from './engine.ts';
import { resultOf } from './errors.ts';
import { EVENTS_PER_CALL } from './history.ts';

type Call = EffectCall & { effect: AnswerEffect };
/** With a `call` it opens the question of `step`, and without one it closes it. `link` is the digest of its link. */
type Notice = { step: string; asker: string; call?: Call; link?: string };
/** The digest of a question's link, and what sends that link to people. */
type Sending = { link: string; send(): Promise<unknown> };
/** Without an outcome, the question was refused because the run has asked too many. */
type AnswerNotice = { step: string; outcome?: Outcome };

const QUESTION_SIGNAL = 'question';
const ANSWER_SIGNAL = 'reply';
const QUESTIONS_IN_MEMO = 5;
const MAX_CHARS = { by: 200, comment: 4000 };

export class Questions {
  private readonly open = new Map<string, { asker: string; call: Call; link?: string; isBeingAnswered?: boolean }>();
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

  async ask(question: Omit<Question, 'step'>, scope: Scope, timeoutMs?: number, notify?: Notify): Promise<Json> {
    const { config, branch, path } = scope;
    const effect: AnswerEffect = { type: 'answer', question: { step: path, ...question } };
    const call = { ...this.effects.callFor(effect, scope, ''), effect };
    const summary = `${config.name}: ${path} earlier answer`;
    const earlier =
      call.since === undefined ? undefined : await this.dispatcher.dispatch({ call, config, branch, summary });
    const askNow = () =>
      notify ? this.awaitByLink(call, scope, timeoutMs, notify) : this.awaitAnswer(call, scope, timeoutMs);
    const outcome = earlier?.reused === undefined ? await askNow() : earlier;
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
    setHandler(
      defineQuery<Question | null, [string]>(QUESTION_QUERY),
      (link) => this.withLink(link)?.call.effect.question ?? null,
    );
  }

  private async awaitByLink(call: Call, scope: Scope, timeoutMs: number | undefined, notify: Notify) {
    const { context } = scope.config;
    const secret = LINK_SECRET_PREFIX + digest(call.key);
    // A link is of one run, so a retry reuses none of this, and none of it makes a later step out of date.
    const own: Scope = { ...scope, branch: aside(scope.branch), again: true };
    context.secrets = [...context.secrets, secret];
    try {
      const made = resultOf(await this.effects.perform({ type: 'link', secret }, own, 'link')) as AnswerLink;
      return await this.awaitAnswer(call, scope, timeoutMs, { link: made.digest, send: () => notify(made.url, own) });
    } finally {
      context.secrets = context.secrets.filter((name) => name !== secret);
    }
  }

  /** Gives `undefined` when the time is up or the scope is stopped. */
  private async awaitAnswer(
    call: Call,
    { config, stop }: Scope,
    timeoutMs?: number,
    sending?: Sending,
  ): Promise<Outcome | undefined> {
    const { commands, answers } = this;
    const { step } = call;
    const [asker, run] = [workflowInfo().workflowId, config.context.id];
    const announce = (notice: Notice) =>
      asker === run ? this.register(notice) : commands.signal(run, QUESTION_SIGNAL, notice);
    const stopListening = commands.onSignal<AnswerNotice>(ANSWER_SIGNAL, (notice) => answers.set(notice.step, notice));
    answers.delete(step);
    commands.history.add(EVENTS_PER_CALL);
    await announce({ step, asker, call, ...(sending && { link: sending.link }) });

    const opened = Date.now();
    try {
      if (sending) await sending.send();
    } catch (error) {
      // Nobody may know of the question, so to go on waiting would hide the failure. An answer shows that someone does.
      if (!answers.has(step)) {
        stopListening();
        await announce({ step, asker });
        throw error;
      }
    }
    const leftMs = timeoutMs && Math.max(1, timeoutMs - (Date.now() - opened));

    const summary = clip(`${config.name}: ${step} waits for an answer`, 120);
    await commands.wait(() => answers.has(step) || stop.requested, leftMs, summary, UNCOUNTED);
    stopListening();
    const answer = answers.get(step);
    if (answer === undefined) await announce({ step, asker });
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
    const answer = choiceFor(call.effect.question, given.answer);
    const key = `${call.key}${digest(JSON.stringify(answer))}`;
    const { by, via = 'api', comment } = given;
    const answered: Answered = { by, via, at: new Date().toISOString(), comment };
    // The size of an outcome decides when a history is full, and format 1 had no such field.
    const effect = { ...call.effect, answer, ...(config.context.format && { answered }) };
    const outcome = await this.dispatcher.dispatch({
      call: { ...call, key, since: undefined, effect },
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

  private register({ step, asker, call, link }: Notice): void {
    if (call === undefined) this.open.delete(step);
    else if (++this.asked > LIMITS.questionsPerRun) void this.reply(asker, { step });
    else this.open.set(step, { asker, call, link });
    const first = this.list().slice(0, QUESTIONS_IN_MEMO);
    const questions = first.map(({ step, prompt, choices }) => ({ step, prompt: clip(prompt, 200), choices }));
    upsertMemo({ questions } satisfies RunMemo);
  }

  private async reply(asker: string, notice: AnswerNotice): Promise<void> {
    if (asker === workflowInfo().workflowId) this.answers.set(notice.step, notice);
    else await this.commands.signal(asker, ANSWER_SIGNAL, notice);
  }

  private withLink(digest: string) {
    return [...this.open.values()].find(({ link }) => link !== undefined && link === digest);
  }

  /** The question that an answer is for. Throws the reason if the answer cannot be taken. */
  private find(given: Answer) {
    if (isUnsigned(given)) throw refusal("Only the project's owner may answer on the embedded server.", 'denied');
    if (!isMap(given) || given.answer === undefined)
      throw refusal('An answer has the form {"answer": ..., "step": ...}.');
    checkDetails(given);
    const entry = given.link === undefined ? this.atStep(given.step) : this.withLink(given.link);
    if (entry === undefined) throw refusal('The question of this link is no longer open.');
    if (entry.isBeingAnswered) throw refusal('The question has just been answered.');
    const { question } = entry.call.effect;
    const { choices } = question;
    if (choices !== undefined && !choices.includes(choiceFor(question, given.answer) as string)) {
      throw refusal(`${preview(given.answer, 80)} is not one of the choices: ${choices.join(', ')}.`);
    }
    return entry;
  }

  private atStep(step: string | undefined) {
    const steps = [...this.open.keys()];
    if (steps.length === 0) throw refusal('The run has no open question.');
    const listed = clip(steps.join(', '), 500);
    if (step === undefined && steps.length > 1) throw refusal(`Several questions are open. Name one: ${listed}.`);
    const entry = this.open.get(step ?? (steps[0] as string));
    if (entry === undefined) throw refusal(`No question is open at ${step}. Open: ${listed}.`);
    return entry;
  }
}

function checkDetails({ via = 'api', by = '', comment = '' }: Answer): void {
  if (!ANSWER_WAYS.includes(via)) throw refusal(`An answer's "via" is one of ${ANSWER_WAYS.join(', ')}.`);
  for (const [name, text, most] of [
    ['name', by, MAX_CHARS.by],
    ['comment', comment, MAX_CHARS.comment],
  ] as const)
    if (typeof text !== 'string' || text.length > most)
      throw refusal(`The ${name} must be text of at most ${most} characters.`);
}

function refusal(message: string, type = 'invalid'): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, type);
}
