import { type Logger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { pino } from 'pino';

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
  const write = (level: 'trace' | 'debug' | 'info' | 'warn' | 'error') => (message: string, meta?: object) => {
    const { error, taskToken: _token, ...rest } = (meta ?? {}) as { error?: Error; taskToken?: unknown };
    // A run that fails is the run's news, and is in its history. The worker is well.
    const routine = (error as { nonRetryable?: boolean } | undefined)?.nonRetryable === true;
    log[routine ? 'debug' : level]({ ...rest, err: error }, message);
  };
  const logger: Logger = {
    log: (level, message, meta) => write(level.toLowerCase() as 'info')(message, meta),
    trace: write('trace'),
    debug: write('debug'),
    info: write('debug'),
    warn: write('warn'),
    error: write('error'),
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
