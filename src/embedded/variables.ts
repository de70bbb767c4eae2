import { randomBytes } from 'node:crypto';
import { delimiter, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  definedVariables,
  FORMAT_1_VARIABLES,
  type Held,
  type Variables,
  type VariablesRequest,
  WORKER_VARIABLES,
} from '../project/variables.ts';
import type { Handover } from './control.ts';

/** These are the same in all terminals of a user, so it does not matter which command started the daemon. */
const OF_THE_USER = ['HOME', 'USER', 'LOGNAME', 'XDG_CACHE_HOME'];
const STANDARD_PATH = [dirname(process.execPath), '/opt/homebrew/bin', '/usr/local/bin', '/usr/bin', '/bin'];
/** How long the watchdog of a killed daemon may take to bring what that daemon held. */
const INHERIT_MS = 8_000;
const SWEEP_MS = 60_000;

/**
 * The variables that the embedded worker holds, only in memory. Each terminal's are kept apart under an id, which the
 * requests of that terminal carry. All of a terminal's are kept, so that a client need not read every pipeline.
 */
export class HeldVariables {
  /** The worker's own, for webhooks, storage and the runs that no terminal launches. It is changed in place. */
  readonly worker: Record<string, string | undefined>;
  /** What `qanat up` and `qanat worker` gave. */
  #given: Variables = {};
  #format1: Variables = {};
  readonly #held = new Map<string, { variables: Variables; text: string; isIdle?: boolean }>();
  #inheritBy = 0;
  #sweptAt = Date.now();

  /** @param env those of the command that started the daemon. */
  constructor(handover: Handover, env: Variables) {
    const ofTheUser = Object.fromEntries(OF_THE_USER.map((name) => [name, env[name]]));
    this.worker = { PATH: STANDARD_PATH.join(delimiter), ...definedVariables(ofTheUser) };
    this.#format1 = env;
    this.inherit(handover);
  }

  get handover(): Omit<Handover, 'pinned'> {
    const terminals = Object.fromEntries([...this.#held].map(([id, { variables }]) => [id, variables]));
    return { variables: this.#format1, worker: this.#given, terminals };
  }

  /** A daemon was killed, and a command has started this one before the watchdog could. What seems lost may yet come. */
  expectInheritance(): void {
    this.#inheritBy = Date.now() + INHERIT_MS;
  }

  /** Takes what an earlier daemon held. One of format 1 had a single set of variables, which `qanat up` also set. */
  inherit({ variables, pinned, worker = pinned ? variables : {}, terminals = {} }: Handover): void {
    this.#format1 = { ...this.#format1, ...variables };
    this.giveToWorker({ ...worker, ...this.#given });
    for (const [id, each] of Object.entries(terminals))
      this.#held.set(id, { variables: each, text: JSON.stringify(each) });
    this.#inheritBy = 0;
  }

  /** One that these lack keeps its value: a script may call `qanat up` only to learn the address. */
  giveToWorker(variables: Variables): void {
    this.#given = { ...this.#given, ...definedVariables(variables) };
    Object.assign(this.worker, this.#given);
  }

  async answer(request: VariablesRequest): Promise<Partial<Held>> {
    if (request.type === 'hold') {
      if (!request.forWorker) return { id: this.#hold('terminal', request.variables) };
      this.giveToWorker(request.variables);
      return { id: WORKER_VARIABLES };
    }
    const { id } = request;
    const isKnown = () => (id === WORKER_VARIABLES ? Object.keys(this.#given).length > 0 : this.#held.has(id));
    while (!isKnown() && Date.now() < this.#inheritBy) await sleep(50);
    if (id === FORMAT_1_VARIABLES) return { id, variables: { ...this.#given, ...this.#format1 } };
    // A run gets a copy, which a later `qanat up` does not change.
    if (id === WORKER_VARIABLES)
      return { id: this.#hold(WORKER_VARIABLES, { ...this.worker }), variables: this.worker };
    return { id, variables: this.#held.get(id)?.variables };
  }

  /** Forgets the terminals that no open run needs. The server's lists lag, so one must be idle at two sweeps in a row. */
  async sweep(inUse: () => Promise<Set<unknown>>): Promise<void> {
    const terminals = [...this.#held].filter(([id]) => !id.startsWith(WORKER_VARIABLES));
    if (terminals.length === 0 || Date.now() - this.#sweptAt < SWEEP_MS) return;
    this.#sweptAt = Date.now();
    const needed = await inUse();
    for (const [id, held] of terminals) {
      if (held.isIdle && !needed.has(id)) this.#held.delete(id);
      held.isIdle = !needed.has(id);
    }
  }

  /** Equal variables share an id, so a program that launches many runs is held once. */
  #hold(kind: string, variables: Variables): string {
    const text = JSON.stringify(variables);
    for (const [id, held] of this.#held) {
      if (held.text !== text || !id.startsWith(kind)) continue;
      held.isIdle = false;
      return id;
    }
    const id = `${kind}-${randomBytes(8).toString('hex')}`;
    this.#held.set(id, { variables, text });
    return id;
  }
}
