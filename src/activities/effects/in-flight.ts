import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import type { LocalBatch, LocalReport, RemoteCall } from '../../protocol/activities.ts';
import type { Outcome, RunContext } from '../../protocol/effects.ts';
import type { Workspace } from '../workspace.ts';
import { perform } from './perform.ts';

/** When no effect of a batch ends for this long, normal activities adopt them all, and the workflow task can end. */
const PATIENCE_MS = 100;
/** Effects that end within this of one another share a local activity, which costs more than a quick command. */
const LINGER_MS = 8;
const REPORT_BYTES = 256 * 1024;
/** Until then, an activity that comes for an outcome finds it in memory, even if the disk was too full for it. */
const KEEP_MS = 15_000;

interface Flight {
  ended: Promise<Outcome>;
  outcome?: Outcome;
  /** The local activity that is waiting for it. */
  wake?(): void;
}

/** The effects that this worker is at. They belong to no activity, so they end and are journaled whatever Temporal does. */
export class InFlightEffects {
  private readonly flights = new Map<string, Flight>();

  constructor(private readonly workspace: Workspace) {}

  async one(request: RemoteCall): Promise<Outcome> {
    return this.begin(request).ended.finally(() => this.flights.delete(idOf(request.run, request.call.key)));
  }

  async batch({ run, workspace, begin, begun, taskLeftMs }: LocalBatch): Promise<LocalReport> {
    const started = Date.now();
    const keys = [...begun, ...begin.map(({ key }) => key)];
    if (workspace !== this.workspace.id) return { outcomes: [], handOver: keys };
    for (const call of begin) this.begin({ run, call });
    const known = new Map(keys.map((key) => [key, this.flights.get(idOf(run, key))]));
    const flights = [...known.values()].filter((flight) => flight !== undefined);

    const ended = () => flights.filter(({ outcome }) => outcome !== undefined).length;
    await until(flights, () => ended() > 0 || flights.length === 0, PATIENCE_MS);
    if (ended() > 0) await until(flights, () => ended() === flights.length, LINGER_MS);

    const report: LocalReport = { outcomes: [] };
    const quiet = ended() === 0;
    let bytes = 0;
    for (const [key, flight] of known) {
      if (flight === undefined || quiet) report.handOver = [...(report.handOver ?? []), key];
      else if (flight.outcome !== undefined && bytes < REPORT_BYTES) {
        bytes += sizeOf(flight.outcome as unknown as Json);
        report.outcomes.push(flight.outcome);
        this.flights.delete(idOf(run, key));
      }
    }
    if (Date.now() - started >= taskLeftMs && !quiet) report.rest = true;
    return report;
  }

  /** Resolves when what is in flight now has ended. */
  async landed(): Promise<void> {
    await Promise.allSettled([...this.flights.values()].map((flight) => flight.ended));
  }

  private begin(request: RemoteCall): Flight {
    const id = idOf(request.run, request.call.key);
    const known = this.flights.get(id);
    if (known !== undefined) return known;
    const flight: Flight = { ended: perform(this.workspace, request) };
    this.flights.set(id, flight);
    flight.ended.then(
      (outcome) => {
        flight.outcome = outcome;
        flight.wake?.();
        setTimeout(forget, KEEP_MS, this.flights, id).unref();
      },
      // The normal activity that adopts it meets the error again, and reports it.
      () => this.flights.delete(id),
    );
    return flight;
  }
}

/** An effect's key is unique only in its run. */
function idOf({ journal }: RunContext, key: string): string {
  return `${journal} ${key}`;
}

function forget(flights: Map<string, Flight>, id: string): void {
  if (flights.get(id)?.outcome !== undefined) flights.delete(id);
}

function until(flights: Flight[], isMet: () => boolean, ms: number): Promise<void> | undefined {
  if (isMet()) return undefined;
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    const wake = () => {
      if (!isMet()) return;
      clearTimeout(timer);
      resolve();
    };
    for (const flight of flights) flight.wake = wake;
  });
}
