/**
 * Performs one turn of an agent whose model is a coding agent. The turn is a whole run of its program, under the
 * supervisor like any command. The loop in the workflow is the same as for any model: it only ever asks for a repair.
 */
import { relative, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { type Json, own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import type { CommandResult, ModelEffect } from '../../protocol/effects.ts';
import type { Reply } from '../../protocol/model.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import type { Done, Monitor } from '../effects/work.ts';
import { readValue } from '../model/answer.ts';
import { chargeKey, reportCost } from '../model/budget.ts';
import { charge } from '../model/budget-client.ts';
import { modelPerformer } from '../model/performer.ts';
import type { ChosenCoder } from '../model/resolve.ts';
import { type Bounds, boundsOf, workRoot } from '../sandbox/bounds.ts';
import { clearPlaceholders } from '../sandbox/mount-placeholders.ts';
import { secretValues } from '../secrets.ts';
import { addUsage } from './define.ts';
import { AgentEvents } from './events.ts';
import { codingCommand } from './launch.ts';
import { type Coder, checkMayCode, resolveCoder } from './resolve.ts';
import { digestOf, promptFor, type Session, sessionBefore } from './session.ts';

/** Some agents hang after their closing event. */
const EXIT_WAIT_MS = 10_000;
/** So that no agent starts once the cap has been reached exactly. */
const LEAST_USD = 1e-9;
const STEP_SETTINGS = {
  temperature: 'temperature',
  reasoning: 'reasoning',
  maxOutputTokens: 'max_output_tokens',
  providerOptions: 'provider_options',
  maxTurns: 'max_turns',
} as const;

/** Nobody knows what a run of it will cost, so it reserves nothing. It is charged as it reports, and stopped at the cap. */
function monitorOf(events: AgentEvents, { turn }: ModelEffect, context: EffectContext): Monitor {
  const { run, client, signal } = context;
  const { ledger, caps } = run;
  const claim = { key: chargeKey(context), spawn: false, minUsd: 0, maxUsd: 0 };
  let [reportedUsd, endedAt] = [0, Infinity];
  let refusal: QanatError | undefined;
  return {
    async beforeStart() {
      const spawn = turn === 1 && caps.spawns !== undefined;
      const minUsd = caps.costUsd === undefined ? 0 : LEAST_USD;
      if (ledger && (spawn || minUsd > 0)) await charge(client, ledger, { ...claim, spawn, minUsd }, signal);
    },
    read({ stdout, stderr }) {
      const log = events.read(stdout);
      endedAt = events.report.end ? Math.min(endedAt, Date.now()) : Infinity;
      const soFarUsd = events.spend?.cost_usd ?? 0;
      if (ledger && caps.costUsd !== undefined && soFarUsd > reportedUsd && !events.report.end) {
        reportedUsd = soFarUsd;
        charge(client, ledger, { ...claim, soFarUsd }, signal).catch((error: QanatError) => {
          refusal = error;
        });
      }
      return { stdout: log, stderr };
    },
    reasonToKill() {
      if (!events.report.end) return refusal;
      const hangs = Date.now() - endedAt > EXIT_WAIT_MS;
      return hangs ? new QanatError('agent', 'It was done, and did not exit.', { reason: 'done' }) : undefined;
    },
    // A fault, unlike a reply, names no model.
    spend: () => events.spend && { ...events.spend, models: { [events.coder.name]: events.spend } },
  };
}

interface Turn {
  effect: ModelEffect;
  coder: Coder;
  session: Session;
  bounds: Bounds;
}

function replyOf(events: AgentEvents, { effect, coder, session, bounds }: Turn, context: EffectContext): Done {
  const { answer: text, session: id, usage, files } = events.report;
  const { name, entry, agent } = coder;
  const unused = (Object.keys(STEP_SETTINGS) as (keyof typeof STEP_SETTINGS)[])
    .filter((key) => effect[key] !== undefined && !agent.takes?.includes(key))
    .map((key) => `${entry.provider} does not take ${STEP_SETTINGS[key]}`);
  const reply: Reply = {
    message: { role: 'assistant', model: name, parts: [{ type: 'text', text }] },
    digest: digestOf({ id, usage: addUsage(session.usage, usage) }, coder, bounds.cwd, context.effectId),
    maxTurns: context.settings.config.agent.max_turns,
    // The answer is in the message.
    activity: events.activity.at(-1)?.role === 'model' ? events.activity.slice(0, -1) : events.activity,
    ...(effect.turn === 1 && unused.length > 0 && { warnings: unused }),
    ...(effect.schema && readValue(text, effect.schema)),
  };
  const changed = new Set(files.map((path) => relative(workRoot(bounds), resolve(bounds.cwd, path))));
  return { result: reply, spend: events.spend, ...(changed.size > 0 && { files: [...changed] }) };
}

export const codingPerformer = (chosen: ChosenCoder): Performer<ModelEffect> => ({
  ...modelPerformer,

  reuseInput(effect, { run, settings }) {
    const { provider, model, args } = chosen.entry;
    const instructions = own(settings.config.identities, effect.grant.identity ?? run.launcher)?.instructions;
    return [modelPerformer.input(effect), effect.cwd, instructions, provider, model, args] as Json;
  },

  fields: () => ({ access: 'write' }),

  async prepare(effect, context) {
    const { run, root, settings, idempotencyKey } = context;
    checkMayCode(chosen, effect.grant, run.launcher, settings);
    const coder = await resolveCoder(chosen, settings, root, run.caps.costUsd !== undefined);
    const bounds = boundsOf(effect, context, 'agent');
    const session = sessionBefore(effect, coder, bounds.cwd);
    const prompt = promptFor(effect, session, context);
    const { reasoning, maxTurns, stepTimeoutMs: timeoutMs = LIMITS.codingAgentMs } = effect;
    const launch = { prompt, session: session.id, reasoning, maxTurns, maxUsd: run.caps.costUsd };
    const { command, explain } = await codingCommand(coder, { ...launch, timeoutMs, idempotencyKey }, bounds);
    const secrets = secretValues(settings, run.secrets);
    const events = new AgentEvents(coder, { prompt: modelPerformer.describe(effect), before: session.usage, secrets });
    return {
      repeat: 'never',
      command,
      monitor: monitorOf(events, effect, context),
      finish(result: CommandResult) {
        events.checkEnd(explain(result));
        return replyOf(events, { effect, coder, session, bounds }, context);
      },
    };
  },

  async afterOutcome(effect, outcome, context) {
    await clearPlaceholders(context.root);
    await reportCost(effect, outcome, context);
  },
});
