/**
 * Puts a run's questions to the person at the client. The agent never sees the form, and no tool takes an answer.
 *
 * Until revision 2026-07-28 of MCP, the server sends a request of its own while the call is open. Since then, the call
 * returns the form, and the client repeats the call with the answer.
 */
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type ClientCapabilities,
  type ElicitRequestFormParams,
  type ElicitResult,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
} from '@modelcontextprotocol/server';
import { QanatError } from '../common/errors.ts';
import { answerOf, formOf } from './form.ts';
import type { Call, ToolReply } from './tool.ts';
import { sendHeartbeats, unlessAborted } from './wait-for-run.ts';

/** The SDK's clients fail a call that asks for input more than 10 times. It also ends a series of wrong answers. */
const MAX_ROUNDS = 8;
const POLL_MS = 1_000;
const RESPONSE_KEY = 'question';

type Asks = NonNullable<ToolReply['asks']>;
type Send = (form: ElicitRequestFormParams, signal: AbortSignal) => Promise<ElicitResult>;
/** `closed`: the question has an answer now, from this form or from elsewhere. `declined`: it stays open. */
type Submitted = 'closed' | 'declined' | { problem: string };

export interface Answered {
  reply: ToolReply;
  /** To send in place of the reply. */
  form?: InputRequiredResult;
}

/** An empty capability means forms, as it did before there were other modes. */
export function offersForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

async function submit({ run, question }: Asks, { action, content }: ElicitResult): Promise<Submitted> {
  if (action !== 'accept') return 'declined';
  // While the form was open, its step may have gone on to another question.
  const open = await run.questions({ step: question.step });
  if (!open.some(({ step, prompt }) => step === question.step && prompt === question.prompt)) return 'closed';
  try {
    await run.answer(answerOf(question, content), { step: question.step, via: 'mcp' });
    return 'closed';
  } catch (error) {
    if (error instanceof QanatError && error.kind === 'invalid') return { problem: error.message };
    throw error;
  }
}

/** The forms that the server has sent as its own requests. One stays open after its call has returned. */
export class RequestedForms {
  private readonly open = new Map<string, Promise<boolean>>();

  /** Goes on with the call for as long as the person answers in time. */
  async ask(first: ToolReply, call: Call, send: Send): Promise<Answered> {
    let reply = first;
    while (reply.asks) {
      const { run, resume } = reply.asks;
      const over = new AbortController();
      sendHeartbeats(run, call, over.signal);
      const isClosed = await unlessAborted(this.formFor(reply.asks, send), call.signal);
      over.abort();
      // What a cancel does to the run is for the tool to decide.
      if (!isClosed && !call.isCancelled()) break;
      reply = await resume(call);
    }
    return { reply };
  }

  private formFor(asks: Asks, send: Send): Promise<boolean> {
    const key = JSON.stringify([asks.run.id, asks.question]);
    const form = this.open.get(key) ?? showForm(asks, send).finally(() => this.open.delete(key));
    this.open.set(key, form);
    return form;
  }
}

/** Says whether the question has closed. If that happens elsewhere, the form is taken back. */
async function showForm(asks: Asks, send: Send): Promise<boolean> {
  const over = new AbortController();
  const fill = async () => {
    let submitted: Submitted = { problem: '' };
    for (let round = 0; round < MAX_ROUNDS && typeof submitted === 'object'; round++)
      submitted = await submit(asks, await send(formOf(asks.question, submitted.problem), over.signal));
    return submitted === 'closed';
  };
  const closedElsewhere = async () => {
    while (await sleep(POLL_MS, true, { signal: over.signal })) {
      const summary = await asks.run.summary().catch(() => undefined);
      if (summary && !summary.questions?.some(({ step }) => step === asks.question.step)) break;
    }
    return true;
  };
  // If the client fails to show the form, the person can still answer in a terminal.
  return Promise.race([fill(), closedElsewhere()])
    .catch(() => false)
    .finally(() => over.abort());
}

/** The forms that calls have returned. The client holds only a random key, so it can answer nothing that it was not asked. */
export class ReturnedForms {
  private readonly open = new Map<string, { reply: ToolReply; asks: Asks; round: number }>();

  ask(reply: ToolReply, round = 0, problem?: string): Answered {
    const { asks } = reply;
    if (!asks || round >= MAX_ROUNDS) return { reply };
    const requestState = randomUUID();
    this.open.set(requestState, { reply, asks, round });
    const inputRequests = { [RESPONSE_KEY]: inputRequired.elicit(formOf(asks.question, problem)) };
    return { reply, form: inputRequired({ inputRequests, requestState }) };
  }

  /** Takes the place of a call that the client repeats with an answer, which must not start a second run. */
  async resume(requestState: string, responses: Record<string, unknown> | undefined, call: Call): Promise<Answered> {
    const open = this.open.get(requestState);
    this.open.delete(requestState);
    if (!open)
      throw new QanatError(
        'invalid',
        'This server did not ask that question. If its run still waits, a person can use `qanat answer`.',
      );
    const { reply, asks, round } = open;
    const response = inputResponse(responses, RESPONSE_KEY);
    // The run is under way, so no error may hide its id.
    const submitted =
      response.kind === 'elicit' && (await submit(asks, response as ElicitResult).catch(() => false as const));
    if (submitted === 'closed') return this.ask(await asks.resume(call), round + 1);
    return typeof submitted === 'object' ? this.ask(reply, round + 1, submitted.problem) : { reply };
  }
}
