import { setFlagsFromString } from 'node:v8';
import { type LogLevel, type LogMetadata, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { pino } from 'pino';
import { isWorthLogging } from '../activities/failures.ts';

/** The SDK logs each change of a worker's state as INFO, which is too much for Qanat's `info`. */
const LEVELS = { TRACE: 'trace', DEBUG: 'debug', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;

const MAX_COUNTED = 1000;
const counts = new Map<string, number>();

/** Temporal logs each try of an activity or a workflow task that keeps failing. */
function isRepetition(message: string, { workflowId, runId, error }: LogMetadata): boolean {
  const key = JSON.stringify([message, workflowId ?? runId, error?.message]);
  const count = (counts.get(key) ?? 0) + 1;
  if (counts.size >= MAX_COUNTED) counts.clear();
  counts.set(key, count);
  return !isWorthLogging(count);
}

/** One JSON object a line, on stderr. */
export const log = pino(
  { level: process.env.QANAT_LOG_LEVEL || 'info', base: undefined },
  pino.destination({ fd: 2, sync: true }),
);

/**
 * Sets Temporal's runtime up for a process that is a Qanat worker and nothing else. `metrics` is an address, such as
 * `127.0.0.1:9464`, on which Prometheus can read Temporal's metrics.
 */
export function installRuntime({ metrics }: { metrics?: string } = {}): void {
  // V8 would let garbage grow to several times what is live, and one large value leaves many copies behind.
  setFlagsFromString('--heap-growing-percent=30');
  const write = (level: LogLevel, message: string, meta?: LogMetadata) => {
    const { error, taskToken: _token, ...rest } = meta ?? {};
    // A failed run is no problem of the worker's, and is in its history. The workspace's queue has no workflows.
    const routine = error?.nonRetryable === true || message.startsWith('No workflows registered');
    // Of the core's warnings, only this one needs attention. Nothing else tells of a history that does not replay.
    const isFailedTask = message === 'Failing workflow task';
    const isNoise = level === 'WARN' && meta?.sdkComponent === 'core' && !isFailedTask;
    const isRepeated = !routine && level === 'WARN' && (error || isFailedTask) && isRepetition(message, meta ?? {});
    log[routine || isNoise || isRepeated ? 'debug' : LEVELS[level]]({ ...rest, err: error }, message);
  };
  const at = (level: LogLevel) => (message: string, meta?: LogMetadata) => write(level, message, meta);
  const logger = {
    log: write,
    trace: at('TRACE'),
    debug: at('DEBUG'),
    info: at('INFO'),
    warn: at('WARN'),
    error: at('ERROR'),
  };
  Runtime.install({
    logger,
    // Whoever installs this decides what a signal means.
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} },
      metrics: metrics === undefined ? undefined : { prometheus: { bindAddress: metrics } },
    },
  });
}
