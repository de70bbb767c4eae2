/** The records of the steps that one workflow runs, and what its agents have spent. */
import type { Fault } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { sizeOf } from '../../common/size.ts';
import { clip, preview } from '../../common/text.ts';
import { labelOf } from '../../dsl/analysis/label.ts';
import type { NodeResult } from '../../dsl/dot/plan.ts';
import type { Step } from '../../dsl/plan.ts';
import { isBookkeeping, type Outcome } from '../../protocol/effects.ts';
import type { Progress, ProgressRequest } from '../../protocol/messages.ts';
import type { Reply } from '../../protocol/model.ts';
import type { StepRecord } from '../../protocol/records.ts';
import {
  addCacheReport,
  addSpend,
  type CacheReport,
  NO_SPEND,
  type StepRan,
  type StepUsage,
  spendByModel,
} from '../../protocol/result.ts';

const MAX_OUTLINE = 10_000;
const OUTPUT_CHARS = 2000;
const INPUT_CHARS = 200;
/** A step that failed because one inside it did repeats only the start of that error. */
const OUTER_ERROR_CHARS = 300;
const SAVE_BYTES = 256 * 1024;

/** Where a step is in its run. */
export interface StepPlace {
  /** Such as `steps[2].do[17]`. */
  path: string;
  /** The attempts of the steps around it that have `retry`. With `path`, it makes the keys of its effects. */
  attempt: string;
  file: string;
  /** It is inside a loop. There may be any number of such steps, so their records are saved and not kept in memory. */
  looped?: true;
  /** Its record is saved only if it fails. */
  unrecorded?: true;
  /** The record of the step that is running. A child workflow has none for the step that started it. */
  record?: StepRecord;
}

/** How a step ended. With neither `output` nor `error`, it was skipped. */
export interface StepEnd {
  /** For a step without effects. */
  input?: Json;
  output?: Json;
  error?: Fault;
}

export class Recorder {
  /** One entry for each agent step that called a model, here and in children that have closed. */
  readonly usage: StepUsage[] = [];
  /** In a test: the observed steps that have begun, here and in children that have closed. */
  readonly ran: StepRan[] = [];
  /** How many steps a retry has reused, here and in children that have closed. */
  reused = 0;
  /** What the cache has done, here and in children that have closed. Undefined if it has done nothing. */
  cache?: CacheReport;
  /** In a child that works on its parent's loop: how many items it has finished. */
  share?: Progress['share'];
  /** In the run of a DOT pipeline: the nodes that have ended. */
  dotNodes?: NodeResult[];

  /** The steps outside loops, each with the `version` at which it last changed. */
  private readonly outline = new Map<string, { record: StepRecord; version: number }>();
  private readonly running = new Map<string, StepRecord>();
  /** The steps that may run again at the same path, because a step around them has attempts left. */
  private readonly repeatable = new Map<string, StepRecord>();
  private readonly usageByStep = new Map<string, StepUsage>();
  private readonly unsaved: { record: StepRecord; bytes: number }[] = [];
  private unsavedBytes = 0;
  private version = 0;
  private lastEffectAt = 0;
  private instantRounds = 0;

  constructor(
    private readonly on: {
      /** Enough records are waiting to be saved. */
      saveDue(): void;
      change(running: Iterable<StepRecord>, share: Progress['share']): void;
    },
  ) {}

  /** The workflow's own clock stands still within a workflow task, so the times of effects move this one on. */
  now(): number {
    return Math.max(Date.now(), this.lastEffectAt);
  }

  /** `label` is the step's own, or its item's. */
  begin(step: Step, { path, file, looped }: StepPlace, label?: string): StepRecord {
    const earlier = this.repeatable.get(path);
    const record: StepRecord = {
      step: path,
      kind: step.kind,
      label: label ?? labelOf(step),
      named: label === undefined ? undefined : true,
      store: step.output,
      file,
      line: step.at.line,
      state: 'running',
      started: earlier?.started ?? this.now(),
      attempts: (earlier?.attempts ?? 0) + 1,
      usage: earlier?.usage,
      files: earlier?.files,
    };
    this.running.set(path, record);
    if (!looped) this.addToOutline(record);
    return record;
  }

  /** The first call for a record stands. */
  end(record: StepRecord, place: StepPlace, { input, output, error }: StepEnd): void {
    if (record.state !== 'running') return;
    this.running.delete(record.step);
    if (error) record.state = error.kind === 'cancelled' ? 'cancelled' : 'failed';
    else record.state = output === undefined ? 'skipped' : 'ok';
    if (place.unrecorded && record.state !== 'failed') return;

    record.ended = this.now();
    if (record.reused && record.state === 'ok') this.reused++;
    if (record.cached && record.state === 'ok') this.addCache({ cached: 1 });
    if (record.not_cached) this.addCache({ not_cached: { count: 1, step: record.step, reason: record.not_cached } });
    if (input !== undefined) record.input ??= preview(input, INPUT_CHARS);
    if (output !== undefined) setOutput(record, output);
    if (error && record.state === 'failed') record.error = error.step === record.step ? error : shorten(error);
    if (place.attempt !== '') this.repeatable.set(record.step, record);
    if (this.outline.has(record.step)) this.addToOutline(record);
    this.addUnsaved(record);
  }

  /** Adds an effect to the record of its step, and what it spent to the run's usage. */
  addOutcome(outcome: Outcome, { record }: StepPlace): void {
    const { at = 0, ms, reused, spend, files, input, type, result } = outcome;
    this.lastEffectAt = Math.max(this.lastEffectAt, at);
    if (record === undefined || isBookkeeping(outcome)) return;
    // An agent's later effects are turns of the conversation that its prompt began.
    const isFirst = record.input === undefined;
    if (isFirst) record.input = input;
    if (isFirst && at > 0 && reused === undefined) record.started = Math.min(record.started, at - ms);
    record.reused = reused !== undefined && (isFirst || record.reused) ? true : undefined;
    if (record.cached || outcome.cached || outcome.notCached) this.addCached(outcome, record, isFirst);
    if (outcome.answered) record.answered = outcome.answered;
    if (files?.length) record.files = [...new Set([...(record.files ?? []), ...files])];
    // An earlier run paid for what is reused.
    if (spend && reused === undefined) record.usage = addSpend(record.usage ?? NO_SPEND, spend);
    if (record.usage === undefined) return;

    const entry = this.usageByStep.get(record.step) ?? this.newUsage(record.step);
    const named =
      type === 'model' && ((result as Reply | undefined)?.message.model ?? Object.keys(spend?.models ?? {})[0]);
    const model = reused === undefined && named;
    if (spend && model && (spend.models || entry.models || (entry.model !== '' && entry.model !== model)))
      entry.models = spendByModel([...(entry.model === '' ? [] : [entry]), { ...spend, model }]);
    if (model) entry.model = model;
    Object.assign(entry, record.usage, { files_modified: record.files ?? [] });
  }

  /** Counts finished items of the loop that is running at `place`. */
  countItems({ path, record }: StepPlace, more: number, total?: number): void {
    if (record === undefined) {
      this.share = { step: path, done: (this.share?.done ?? 0) + more };
      this.on.change(this.running.values(), this.share);
      return;
    }
    record.items = { done: (record.items?.done ?? 0) + more, total: total ?? record.items?.total };
    if (this.outline.has(path)) this.addToOutline(record);
  }

  /** A loop without effects runs millions of rounds a second, so only its first rounds are recorded. */
  takeInstantRound(index: number): boolean {
    return index < LIMITS.recordedRounds && this.instantRounds++ < 10 * LIMITS.recordedRounds;
  }

  recordAt(path: string): StepRecord | undefined {
    return this.outline.get(path)?.record;
  }

  /** For the parent workflow. Any that do not fit into `bytes` are still in this workflow's own history. */
  outlineWithin(bytes: number): StepRecord[] {
    let room = bytes;
    const records = [...this.outline.values()].map(({ record }) => record);
    return records.filter((record) => {
      room -= sizeOf(record as unknown as Json);
      return room >= 0;
    });
  }

  addChild(records: StepRecord[], usage: StepUsage[], reused = 0): void {
    this.reused += reused;
    for (const entry of usage) this.usage.push(entry);
    for (const record of records) {
      // Format 1 did not count attempts.
      record.attempts ??= 1;
      this.addToOutline(record);
      this.addUnsaved(record);
    }
  }

  addCache(report: CacheReport): void {
    this.cache ??= {};
    addCacheReport(this.cache, report);
  }

  get isSaveDue(): boolean {
    return this.unsavedBytes >= SAVE_BYTES;
  }

  get hasUnsaved(): boolean {
    return this.unsaved.length > 0;
  }

  /** The oldest records that are not in the history yet, as many as one marker should hold. */
  takeUnsaved(): { records: StepRecord[]; bytes: number } {
    let [count, bytes] = [0, 0];
    while (count < this.unsaved.length && bytes < SAVE_BYTES) bytes += this.unsaved[count++]?.bytes ?? 0;
    this.unsavedBytes -= bytes;
    return { records: this.unsaved.splice(0, count).map(({ record }) => record), bytes };
  }

  progress({ since = 0, unsaved }: ProgressRequest): Omit<Progress, 'questions' | 'children'> {
    const running = [...this.running.values()];
    const changed = [...this.outline.values()].filter(({ version }) => version > since);
    return {
      cursor: this.version,
      steps: changed.map(({ record: { input: _input, output: _output, clipped: _clipped, ...brief } }) => brief),
      active: running.filter(({ step }) => !this.outline.has(step)),
      unsaved: unsaved && [...this.unsaved.map(({ record }) => record), ...running],
      share: this.share,
      spend: this.usage.reduce(addSpend, NO_SPEND),
    };
  }

  private addCached({ type, cached, reused, saved, notCached }: Outcome, record: StepRecord, isFirst: boolean): void {
    // The tools of an agent run again in any case.
    if (type === 'tool' && record.kind === 'agent') return;
    record.cached = cached && reused === undefined && (isFirst || record.cached) ? true : undefined;
    if (notCached) record.not_cached ??= notCached;
    if (saved) this.addCache({ saved });
  }

  private addToOutline(record: StepRecord): void {
    if (this.outline.size < MAX_OUTLINE || this.outline.has(record.step)) {
      this.outline.set(record.step, { record, version: ++this.version });
    }
    this.on.change(this.running.values(), undefined);
  }

  private addUnsaved(record: StepRecord): void {
    const bytes = sizeOf(record as unknown as Json);
    this.unsaved.push({ record, bytes });
    this.unsavedBytes += bytes;
    if (this.isSaveDue) this.on.saveDue();
  }

  private newUsage(step: string): StepUsage {
    const entry = { step, model: '', ...NO_SPEND, files_modified: [] };
    this.usageByStep.set(step, entry);
    this.usage.push(entry);
    return entry;
  }
}

function setOutput(record: StepRecord, output: Json): void {
  // `preview` stops early, so a large value costs no more than a small one.
  const text = typeof output === 'string' ? output : preview(output, OUTPUT_CHARS + 1);
  if (text.length <= OUTPUT_CHARS) record.output = output;
  else Object.assign(record, { output: clip(text, OUTPUT_CHARS), clipped: true });
}

function shorten({ kind, message, step, label, file, line }: Fault): Fault {
  return { kind, message: clip(message, OUTER_ERROR_CHARS), step, label, file, line };
}
