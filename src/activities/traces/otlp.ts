/** Sends finished spans through OpenTelemetry's SDK. It registers nothing, so a host program keeps its own set-up. */
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, TraceFlags, trace } from '@opentelemetry/api';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, type ReadableSpan } from '@opentelemetry/sdk-trace-base';
import { definedVariables, type Variables } from '../../project/variables.ts';
import type { SpanData } from './spans.ts';

const EXPORTERS = {
  'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-trace-otlp-grpc'),
};

export async function openExporter(protocol: keyof typeof EXPORTERS, env: Variables) {
  const { OTLPTraceExporter } = await EXPORTERS[protocol]();
  const ids = { trace: '', span: '' };
  const ended: ReadableSpan[] = [];
  const nothing = async () => {};
  const { exporter, tracer } = withVariables(env, () => ({
    exporter: new OTLPTraceExporter(),
    tracer: new BasicTracerProvider({
      resource: defaultResource()
        .merge(resourceFromAttributes({ 'service.name': 'qanat' }))
        .merge(detectResources({ detectors: [envDetector] })),
      idGenerator: { generateTraceId: () => ids.trace, generateSpanId: () => ids.span },
      spanProcessors: [{ onStart() {}, onEnd: (span) => ended.push(span), forceFlush: nothing, shutdown: nothing }],
    }).getTracer('qanat'),
  }));

  /** Tells whether the sampler takes it. */
  function record(traceId: string, { id, parent, name, isClient, start, end, attributes, error }: SpanData): boolean {
    Object.assign(ids, { trace: traceId, span: id });
    const context =
      parent && trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: parent, traceFlags: TraceFlags.SAMPLED });
    const kind = isClient ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = tracer.startSpan(name, { kind, attributes, startTime: new Date(start) }, context || ROOT_CONTEXT);
    if (error)
      span.setAttribute('error.type', error.kind).setStatus({ code: SpanStatusCode.ERROR, message: error.message });
    const isSampled = span.isRecording();
    span.end(new Date(end));
    return isSampled;
  }

  return {
    async send(traceId: string, spans: SpanData[]): Promise<void> {
      // A sampler decides by the trace's id, so it gives every batch the answer that it gives the root.
      const isSampled = record(traceId, { id: traceId.slice(16), name: '', start: 0, end: 0, attributes: {} });
      ended.length = 0;
      if (!isSampled) return;
      for (const span of spans) record(traceId, span);
      await new Promise<void>((resolve, reject) =>
        exporter.export(ended.splice(0), ({ code, error }) => (code === 0 ? resolve() : reject(error))),
      );
    },
    close: () => exporter.shutdown(),
  };
}

/** The SDK reads its variables only from the process, and only while it is set up. Qanat's may be in the env file. */
function withVariables<T>(env: Variables, setUp: () => T): T {
  const standard = (all: Variables) =>
    Object.entries(definedVariables(all)).filter(([name]) => name.startsWith('OTEL_'));
  const replace = (next: [string, string][]) => {
    for (const [name] of standard(process.env)) delete process.env[name];
    Object.assign(process.env, Object.fromEntries(next));
  };
  const before = standard(process.env);
  replace(standard(env));
  try {
    return setUp();
  } finally {
    replace(before);
  }
}
