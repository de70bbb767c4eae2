import { realpathSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Endpoint } from '../client/connection/endpoint.ts';
import { messageOf, QanatError } from '../common/errors.ts';
import type { Dashboard } from '../dashboard/server.ts';
import { checkTriggers } from '../project/config/check-triggers.ts';
import type { Config } from '../project/config/schema.ts';
import { lockFolder, receive } from '../project/daemon-socket.ts';
import { protectFromGitClean } from '../project/git-clean.ts';
import { findProject, type Project } from '../project/project.ts';
import { readServerRecord } from '../project/state.ts';
import type { VariablesRequest } from '../project/variables.ts';
import { ignoreErrno } from '../system/files.ts';
import { tryLock } from '../system/lock.ts';
import { type Handover, installedBuild, type Request } from './control.ts';
import { startDashboard } from './dashboard.ts';
import { log, rotateLog } from './log.ts';
import { recordDaemon } from './project-server.ts';
import { EmbeddedRuntime } from './runtime.ts';
import { HeldVariables } from './variables.ts';
import type { Watchdog } from './watchdog.ts';

const TICK_MS = 250;
/** The longest pause between two checks for open runs, while no command is connected. */
const IDLE_CHECK_MS = 30_000;

/** Undefined if it was deleted. `process.cwd()` remembers its first answer. */
const workingFolder = () => ignoreErrno(['ENOENT'], () => realpathSync.native('.'));

/** Holds the project's lock, answers commands, and decides when to restart or stop the server and the worker. */
export class Daemon {
  readonly project: Project;
  readonly #build = installedBuild();
  readonly #startedIn = workingFolder();
  readonly #variables: HeldVariables;
  readonly #runtime: EmbeddedRuntime;
  readonly #clients = new Set<Socket>();
  #keepAlive: boolean;
  #lock?: Server;
  #dashboard?: Promise<Dashboard>;
  #watchdog?: Watchdog;
  #lastUsed = Date.now();
  #lastChecked = 0;
  #answered = false;
  #lastValidConfig?: Config;
  #stopping?: { why: string; retired?: true };

  constructor(root: string, handover: Handover, env: Handover['variables'] = process.env) {
    this.#variables = new HeldVariables(handover, env);
    this.#keepAlive = handover.pinned;
    this.project = findProject(root, { env: this.#variables.worker });
    if (Object.keys(handover.variables).length === 0 && readServerRecord(this.project)?.daemon)
      this.#variables.expectInheritance();
    this.#runtime = new EmbeddedRuntime(this.project, env);
  }

  /** False if another daemon has the project. */
  async lock(): Promise<boolean> {
    this.#lock = await tryLock(lockFolder(this.project), (socket) => void this.#serve(socket));
    return Boolean(this.#lock);
  }

  async start(): Promise<Endpoint> {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
      process.on(signal, () => {
        this.#stopping ??= { why: signal };
      });
    try {
      await recordDaemon(this.project);
      await this.#serveDashboard();
      return (await this.#runtime.ensure()).service.endpoint;
    } catch (error) {
      await this.#runtime.stop();
      // The command that started this daemon is about to ask, and should get the reason.
      for (let wait = 0; wait < 20 && !this.#answered; wait++) await sleep(50);
      this.#unlock();
      throw error;
    }
  }

  /** Returns when the daemon has stopped. Throws if the worker failed; the watchdog then starts a new daemon. */
  async watch(watchdog?: Watchdog): Promise<void> {
    this.#watchdog = watchdog;
    watchdog?.remember(this.#handover);
    while (this.#hasFolder() && !this.#stopping) {
      if (this.#runtime.failure) throw this.#runtime.failure;
      await this.#tick().catch((error) => {
        log(messageOf(error));
        return sleep(2_000);
      });
      await sleep(TICK_MS);
    }
    watchdog?.dismiss();
    log(`Stopping: ${this.#stopping?.why}`);
    await (this.#stopping?.retired ? this.#runtime.drain() : this.#runtime.stop());
    this.#unlock();
  }

  get #handover(): Handover {
    return { ...this.#variables.handover, pinned: this.#keepAlive };
  }

  /** Throws if the project has moved. The watchdog has moved with it, and starts the next daemon in the new place. */
  #hasFolder(): boolean {
    if (readServerRecord(this.project)?.daemon?.pid === process.pid) return true;
    const now = workingFolder();
    if (!this.#stopping && now !== undefined && now !== this.#startedIn)
      throw new QanatError(
        'setup',
        `${this.project.root} was moved. Its runs go on when Qanat starts in the new folder.`,
      );
    this.#stopping ??= { why: 'the state folder is gone' };
    return false;
  }

  async #tick(): Promise<void> {
    protectFromGitClean(this.project);
    rotateLog(this.project);
    const { service } = await this.#runtime.ensure();
    void this.#variables.sweep(service.terminalsInUse).catch((error) => log(messageOf(error)));
    if (this.#keepAlive || this.#clients.size > 0) return;
    this.#lastValidConfig = (await this.#config()) ?? this.#lastValidConfig ?? service.startedWith;
    if (this.#lastValidConfig.triggers.some(({ enabled }) => enabled)) return;
    const idleMs = this.#lastValidConfig.idle_timeout * 1000;
    const since = Date.now() - idleMs;
    if (this.#lastUsed > since || Date.now() - this.#lastChecked < Math.min(idleMs, IDLE_CHECK_MS)) return;
    this.#lastChecked = Date.now();
    const busy = await service.isBusy(new Date(since));
    if (!busy && this.#lastUsed <= since) this.#stopping ??= { why: 'idle' };
  }

  async #serve(socket: Socket): Promise<void> {
    const request = await receive<Request | VariablesRequest>(socket);
    if (!request) return;
    this.#lastUsed = Date.now();
    this.#clients.add(socket);
    socket.on('close', () => {
      this.#clients.delete(socket);
      this.#lastUsed = Date.now();
    });
    // While this daemon stops, a command waits. When the socket closes, the command starts a new daemon.
    // The steps that are still in flight need their variables.
    if (this.#stopping && request.type !== 'recall') return void (this.#lock?.listening || socket.destroy());
    const reply = await this.#answer(request).catch((error) => ({
      fault: (error instanceof QanatError ? error : new QanatError('setup', messageOf(error))).fault,
    }));
    this.#watchdog?.remember(this.#handover);
    socket.write(`${JSON.stringify(reply)}\n`);
    this.#answered ||= request.type === 'hello';
    if ('handover' in reply) this.#unlock();
  }

  async #answer(request: Request | VariablesRequest): Promise<object> {
    if (request.type === 'hold' || request.type === 'recall') return this.#variables.answer(request);
    if (request.type === 'retire') {
      if (request.build === this.#build) return {};
      this.#stopping = { why: 'another daemon takes over', retired: true };
      await this.#runtime.freeze();
      return { handover: this.#handover };
    }
    this.#keepAlive ||= request.pinned;
    if (request.type === 'inherit') {
      this.#variables.inherit(request);
      return {};
    }
    if (request.build !== this.#build) return { outdated: true };
    if (request.pinned) this.#variables.giveToWorker(request.variables);
    await this.#serveDashboard();
    const { record, service } = await this.#runtime.ensure();
    const config = await this.#config();
    if (config) await service.refresh(config);
    if (request.pinned) await checkTriggers(this.project);
    return { record };
  }

  /** Before the server starts, so that the record which commands are given has its port. */
  #serveDashboard(): Promise<Dashboard> {
    this.#dashboard ??= startDashboard(this.project, {
      server: async () => (await this.#runtime.ensure()).record,
      onUse: () => {
        this.#lastUsed = Date.now();
      },
    });
    return this.#dashboard;
  }

  /** Undefined if qanat.yaml has a mistake. The launch that needs the file reports it. */
  async #config(): Promise<Config | undefined> {
    return (await this.project.settings().catch(() => undefined))?.config;
  }

  #unlock(): void {
    this.#dashboard?.then(
      (dashboard) => dashboard.close(),
      () => {},
    );
    if (this.#lock?.listening) this.#lock.close();
    for (const socket of this.#clients) socket.destroySoon();
  }
}
