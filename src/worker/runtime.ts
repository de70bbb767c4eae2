import { setFlagsFromString } from 'node:v8';
import { type LogLevel, type LogMetadata, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { pino } from 'pino';

/** The SDK logs each change of a worker's state as INFO, which is too much for Qanat's `info`. */
const LEVELS = { TRACE: 'trace', DEBUG: 'debug', INFO: 'debug', WARN: 'warn', ERROR: 'error' } as const;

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
    log[routine ? 'debug' : LEVELS[level]]({ ...rest, err: error }, message);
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
      logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
      metrics: metrics === undefined ? undefined : { prometheus: { bindAddress: metrics } },
    },
  });
}
