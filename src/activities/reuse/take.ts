/** For one effect of a retry: finds the same effect in the earlier runs, and applies the rules to it. */

import { closeSync, openSync, readSync } from 'node:fs';
import { readAdmitted } from '../../client/inspect/admission.ts';
import type { Fault } from '../../common/errors.ts';
import { inDoubt } from '../../common/in-doubt.ts';
import type { Json } from '../../common/json.ts';
import { patternOf } from '../../common/step-paths.ts';
import { type Access, type EffectCall, keyParts, type Outcome, type RunContext } from '../../protocol/effects.ts';
import { sha256 } from '../../system/hash.ts';
import { Journal, nameOf } from '../journal/journal.ts';
import type { Workspace } from '../workspace.ts';
import { openTable, type SavedTable } from './admit-retry.ts';
import { attemptsOf, type EarlierEffect, partOf } from './earlier.ts';
import { isSame, stampOf } from './files.ts';
import { type Decision, decide, type Facts } from './rules.ts';
import { staleError } from './stale.ts';

const MAX_TABLES = 8;

export interface Lookup {
  run: RunContext;
  call: EffectCall;
  /** The fields of its outcome that are known before any work. */
  base: Outcome;
  /** Undefined if the worker cannot tell, as for a tool that is not there. */
  access?: Access;
  /** The reason why a result fails the step as it is now, if it does. */
  checkResult(result: Json): Fault | undefined;
}

/** With `outcome`, the effect is not performed. Otherwise `fields` go into its outcome. */
export type Taken = { outcome: Outcome } | { fields: Pick<Outcome, 'replaces' | 'idempotencyKey'> };

export function idempotencyKeyOf(journal: string, outcome: Pick<Outcome, 'key' | 'step' | 'print'>): string {
  return sha256(JSON.stringify([journal, outcome.step, keyParts(outcome).part, outcome.print])).slice(0, 32);
}

export async function takeEarlier(workspace: Workspace, lookup: Lookup): Promise<Taken> {
  const { run, call, base } = lookup;
  const journal = Journal.of(workspace.project.stateDir, run.journal);
  const index = await indexOf(workspace, run, journal);
  const match = index.claim(lookup);
  if (match === undefined) return { fields: {} };

  const { earlier, inputChanged } = match;
  const old = index.outcomeOf(earlier);
  const facts = factsOf(workspace, lookup, earlier, old, inputChanged);
  const decision = inFormat1(run, decide(facts));
  // An unfinished callee is found by its key, and its own retry decides what a changed input means.
  const isNewWork = base.type === 'external' ? facts.again || earlier.state === 'finished' : inputChanged;
  const isRenewed =
    isNewWork || Boolean(call.undone) || earlier.generation < (call.retry?.fromIn ?? 0) || run.chain === undefined;
  const oldKey = old.idempotencyKey ?? idempotencyKeyOf(index.table.journals[earlier.generation] ?? '', old);
  const idempotencyKey = ['shell', 'tool', 'external'].includes(base.type) ? oldKey : undefined;
  if (decision.action === 'run') return { fields: { replaces: earlier.id, ...(!isRenewed && { idempotencyKey }) } };

  const at = Date.now();
  if (decision.action === 'stale') {
    const isEveryItem = (call.retry?.changedBeforeItem ?? 0) > earlier.generation;
    const from = isEveryItem ? patternOf(base.step) : base.step;
    const stale = { reason: decision.reason, step: base.step, from, hasMore: index.hasOtherWrites(earlier) };
    return { outcome: { ...base, at, fault: staleError(run.id, stale).fault } };
  }
  const { id, result, files, ms } = old;
  const fault =
    earlier.state === 'in_doubt'
      ? inDoubt('it was interrupted in an earlier run', run, base.step).fault
      : result === undefined
        ? old.fault
        : lookup.checkResult(result);
  const reused = Math.min(old.reused ?? earlier.generation, earlier.generation);
  // A read that is kept although its file has changed stays valid until the file changes again.
  const read = earlier.file ? earlier.read : old.read;
  const kept = { id, result, files, ms, cached: old.cached, answered: old.answered };
  return { outcome: { ...base, ...kept, at, fault, reused, read, idempotencyKey, access: facts.access } };
}

function factsOf(
  { project }: Workspace,
  { call, base, access, checkResult }: Lookup,
  earlier: EarlierEffect,
  old: Outcome,
  inputChanged: boolean,
): Facts {
  const { since = Infinity, retry } = call;
  // An old result is checked as the step is now, so a command does not run again if only its `parse` was wrong.
  const fails =
    old.result === undefined || inputChanged ? old.fault !== undefined : checkResult(old.result) !== undefined;
  const isRefusedNow = fails && earlier.state === 'finished';
  const state = earlier.state === 'in_doubt' || fails ? earlier.state : 'finished';
  const hasFileChanged = earlier.read !== undefined && !isSame(earlier.read, stampOf(project.root, earlier.read.path));
  const hasLostLock = Object.entries(call.epochs ?? {}).some(
    ([name, epoch]) => (old.epochs?.[name] ?? epoch) !== epoch,
  );
  const undone = earlier.undone ?? (hasLostLock ? 'lock' : undefined);
  return {
    // A result from the cache changed nothing.
    access: old.cached ? earlier.access : (access ?? earlier.access),
    earlier: { ...earlier, state, undone, file: hasFileChanged ? 'changed' : earlier.file },
    inputChanged: inputChanged || isRefusedNow,
    afterChange: (retry?.changedIn ?? 0) > earlier.generation,
    again: earlier.generation < since || attemptsOf(base).some(([, attempt]) => attempt > 1),
    keep: retry?.keep,
  };
}

/** A retry of format 1 that is still open has no way to stop as `stale`, and was started to run such steps again. */
function inFormat1({ chain }: RunContext, decision: Decision): Decision {
  return chain === undefined && decision.action === 'stale' ? { action: 'run' } : decision;
}

/** By journal folder. */
const indexes = new Map<string, Promise<Index>>();

function indexOf(workspace: Workspace, run: RunContext, journal: Journal): Promise<Index> {
  let loading = indexes.get(journal.dir);
  if (loading === undefined) {
    const planOf = async () => (await readAdmitted(workspace.client, run.id)).plan;
    loading = openTable(workspace, run, planOf).then((table) => new Index(table, journal));
    loading.catch(() => indexes.delete(journal.dir));
    indexes.set(journal.dir, loading);
    if (indexes.size > MAX_TABLES) indexes.delete(indexes.keys().next().value as string);
  }
  return loading;
}

type Match = { earlier: EarlierEffect; inputChanged: boolean };

class Index {
  /** Each list is reversed, so that its next effect comes off its end. */
  private readonly lists = new Map<string, EarlierEffect[]>();
  /** By the step and part that took it, which all attempts of the step share. */
  private readonly matches = new Map<string, EarlierEffect>();
  private readonly taken = new Set<EarlierEffect>();

  constructor(
    readonly table: SavedTable,
    private readonly journal: Journal,
  ) {
    for (const effect of table.effects.toReversed()) {
      const { path, site, lineage = '', rounds = '', part, hash } = effect;
      const keys =
        site === undefined
          ? [`${lineage} ${hash}`]
          : [
              `${path} ${lineage} ${part} ${hash}`,
              `${site} ${lineage} ${part} ${hash}`,
              `${site} ${lineage} ${part} #${rounds}`,
            ];
      for (const key of keys) if (!this.lists.get(key)?.push(effect)) this.lists.set(key, [effect]);
    }
  }

  /** Each earlier effect is taken once. Equal ones are taken in the order in which they ran. */
  claim({ base, call }: Lookup): Match | undefined {
    const { step, lineage = '', rounds = '', print, reuseHash = print, type } = base;
    const [site, part] = [patternOf(step), partOf(base)];
    // Format 1 has only `print`.
    const hashes = [...new Set([reuseHash, print])];
    const sameInput = [step, site].flatMap((place) => hashes.map((hash) => `${place} ${lineage} ${part} ${hash}`));
    const moved = hashes.map((hash) => `${lineage} ${hash}`);
    // With another input, a question, a decision or an agent's tool call is another effect.
    const isOwnStep =
      ['shell', 'model', 'external'].includes(type) || (call.effect.type === 'tool' && !call.effect.grant && !part);
    const keys = [...sameInput, ...moved, ...(isOwnStep ? [`${site} ${lineage} ${part} #${rounds}`] : [])];

    const taker = `${step}#${part}#${type}#${print}`;
    const earlier = this.matches.get(taker) ?? this.takeFirst(keys, [nameOf(taker), nameOf(base.key)]);
    if (earlier === undefined) return undefined;
    this.matches.set(taker, earlier);
    return { earlier, inputChanged: !hashes.includes(earlier.hash) };
  }

  /** Whether a retry that keeps this effect may stop at another. */
  hasOtherWrites({ step }: EarlierEffect): boolean {
    return this.table.effects.some(
      (each) => each.step !== step && each.state === 'finished' && each.access === 'write' && !this.taken.has(each),
    );
  }

  outcomeOf({ offset, length }: EarlierEffect): Outcome {
    const descriptor = openSync(this.journal.path(this.table.file), 'r');
    const buffer = Buffer.alloc(length);
    readSync(descriptor, buffer, 0, length, offset);
    closeSync(descriptor);
    return JSON.parse(buffer.toString());
  }

  /** The journal says who took an effect before a crash, or on another worker. Format 1 took it under the effect's key. */
  private takeFirst(keys: string[], names: string[]): EarlierEffect | undefined {
    for (const key of keys) {
      const list = this.lists.get(key) ?? [];
      for (let effect = list.pop(); effect !== undefined; effect = list.pop()) {
        const { id } = effect;
        if (this.taken.has(effect) || !names.some((name) => this.journal.claim(id, name))) continue;
        this.taken.add(effect);
        return effect;
      }
    }
    return undefined;
  }
}
