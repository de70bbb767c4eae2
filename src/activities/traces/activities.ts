/** Whether traces are wanted, and the activity that exports one. It loads OpenTelemetry only then. */
import { Context } from '@temporalio/activity';
import { QanatError } from '../../common/errors.ts';
import { recallVariables, type Variables } from '../../project/variables.ts';
import type { TraceActivities, TracedRun } from '../../protocol/traces.ts';
import { heartbeating, requireSigned } from '../invocation.ts';
import type { Workspace } from '../workspace.ts';

/** The default of OpenTelemetry's own batch processor. */
const BATCH_SPANS = 512;

const PROTOCOLS = ['http/protobuf', 'http/json', 'grpc'] as const;

const isOn = (value: string | undefined): boolean => value?.trim().toLowerCase() === 'true';

/** The protocol that OpenTelemetry's standard variables ask for. Undefined if they ask for no traces. */
export function traceProtocol(env: Variables): (typeof PROTOCOLS)[number] | undefined {
  const exporters = env.OTEL_TRACES_EXPORTER?.trim();
  const endpoint = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT;
  if (isOn(env.OTEL_SDK_DISABLED) || !(exporters ? /\botlp\b/.test(exporters) : endpoint)) return undefined;
  const given = (env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || env.OTEL_EXPORTER_OTLP_PROTOCOL || PROTOCOLS[0]).trim();
  const protocol = PROTOCOLS.find((each) => each === given);
  if (protocol) return protocol;
  throw new QanatError('setup', `OTEL_EXPORTER_OTLP_PROTOCOL must be one of ${PROTOCOLS.join(', ')}.`);
}

export function traceActivities(workspace: Workspace): TraceActivities {
  return {
    async exportTrace(...args) {
      const [run] = requireSigned(args);
      const { heartbeatDetails } = Context.current().info;
      const progress = { sent: typeof heartbeatDetails === 'number' ? heartbeatDetails : 0 };
      await heartbeating(send(workspace, run, progress), () => progress.sent);
    },
  };
}

/** An attempt goes on after the batches that the one before it has sent. */
async function send(workspace: Workspace, run: TracedRun, progress: { sent: number }): Promise<void> {
  const terminal = run.terminal === undefined ? undefined : await recallVariables(workspace.project, run.terminal);
  const env = { ...(await workspace.settings()).env, ...terminal?.variables };
  const protocol = traceProtocol(env);
  if (!protocol) throw new Error(`The trace of ${run.id} has nowhere to go: this worker lacks the OTEL_ variables.`);
  const [{ readSpans }, { openExporter }] = await Promise.all([import('./spans.ts'), import('./otlp.ts')]);
  const spans = await readSpans(workspace, run, isOn(env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT));
  const exporter = await openExporter(protocol, env);
  try {
    while (progress.sent < spans.length) {
      await exporter.send(run.journal.replaceAll('-', ''), spans.slice(progress.sent, progress.sent + BATCH_SPANS));
      progress.sent += BATCH_SPANS;
      Context.current().heartbeat(progress.sent);
    }
  } finally {
    await exporter.close();
  }
}
