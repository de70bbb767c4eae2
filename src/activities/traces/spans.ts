/** The spans of a closed run: its own, one for each step's record, and one for each call that an agent made. */

import { awaitAdmission } from '../../client/inspect/admission.ts';
import { readOutcomes } from '../../client/inspect/history.ts';
import { waitForResult } from '../../client/inspect/result.ts';
import { describeRun } from '../../client/inspect/runs.ts';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import { readSteps } from '../../client/inspect/steps.ts';
import type { Fault } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { shown } from '../../common/masks.ts';
import { pathsAround, patternOf } from '../../common/step-paths.ts';
import type { Config } from '../../project/config/schema.ts';
import { isBookkeeping, type Outcome } from '../../protocol/effects.ts';
import { type Reply, toolCallsOf } from '../../protocol/model.ts';
import type { TracedRun } from '../../protocol/traces.ts';
import { sha256 } from '../../system/hash.ts';
import { decrypt } from '../settings/encryption.ts';
import type { Workspace } from '../workspace.ts';

/** The names that the GenAI conventions give providers, where they differ from Qanat's. */
const PROVIDERS: Record<string, string> = { google: 'gcp.gemini' };

export interface SpanData {
  id: string;
  parent?: string;
  name: string;
  isClient?: boolean;
  /** Unix milliseconds. */
  start: number;
  end: number;
  attributes: Record<string, string | number | boolean | undefined>;
  error?: Pick<Fault, 'kind' | 'message'>;
}

/** The same spans, with the same ids, at every call. Without `withContent` they hold no prompt, input or output. */
export async function readSpans(workspace: Workspace, run: TracedRun, withContent: boolean): Promise<SpanData[]> {
  const { client, project } = workspace;
  const { startTime, closeTime } = await describeRun(client, run.id);
  if (!closeTime) throw new Error(`The run ${run.id} is still open.`);
  const [admission, { status, data }, steps] = await Promise.all([
    awaitAdmission(client, run.id),
    waitForResult(client, run.id),
    readSteps(client, run.id),
  ]);
  const idOf = (place: string) => sha256(`${run.journal} ${place}`).slice(0, 16);
  // A message may quote a prompt, a reply or the output of a command.
  const errorOf = (fault?: Fault) => fault && { kind: fault.kind, message: withContent ? fault.message : fault.kind };

  const pipeline = admission?.plan.entry;
  const spans: SpanData[] = [
    {
      id: idOf(''),
      name: `run ${pipeline}`,
      start: startTime.getTime(),
      end: closeTime.getTime(),
      attributes: {
        'qanat.run.id': run.id,
        'qanat.run.status': status,
        'qanat.run.retry_of': admission?.run.reuses?.run,
        'qanat.pipeline': pipeline,
        'qanat.cost_usd': data.usage?.cost_usd ?? undefined,
      },
      error: errorOf('error' in data ? data.error : undefined),
    },
  ];

  const paths = new Set(steps.map(({ step }) => step));
  for (const step of steps) {
    const start = step.started ?? startTime.getTime();
    const times = { start, end: start + step.duration_ms };
    const parent = idOf([...pathsAround(step.step)].find((around) => paths.has(around)) ?? '');
    spans.push({ id: idOf(step.step), parent, ...times, ...describeStep(step, run), error: errorOf(step.error) });
  }

  const agents = new Set(steps.filter(({ conversation }) => conversation).map(({ step }) => step));
  const saved = admission?.settings && decrypt(project, admission.settings.encrypted)?.config.models;
  const models = (saved as Config['models'] | undefined) ?? (await workspace.settings()).config.models;
  for await (const outcome of agents.size > 0 ? readOutcomes(client, run.id) : []) {
    const { type, step, key, at = 0, ms, reused, cached, fault } = outcome;
    if (!agents.has(step) || reused !== undefined || cached || isBookkeeping(outcome)) continue;
    if (type !== 'model' && type !== 'tool') continue;
    const described =
      type === 'model' ? describeModelCall(shown(outcome), models, withContent) : describeToolCall(outcome);
    spans.push({ id: idOf(key), parent: idOf(step), start: at - ms, end: at, ...described, error: errorOf(fault) });
  }
  return spans;
}

type Described = Pick<SpanData, 'name' | 'isClient' | 'attributes'>;

/** A step without a label of its own shows its prompt, command or item as one, and those stay out. */
function describeStep(step: RunStep, run: TracedRun): Described {
  const label = step.named && !/do\[\d+\]$/.test(step.step) ? step.label : undefined;
  return {
    name: `${step.kind} ${label ?? step.store ?? patternOf(step.step)}`,
    attributes: {
      'qanat.run.id': run.id,
      'qanat.step.path': step.step,
      'qanat.step.kind': step.kind,
      'qanat.step.state': step.state,
      'qanat.step.attempts': step.attempts,
      'qanat.step.reused': step.reused,
      'qanat.step.cached': step.cached,
      'qanat.cost_usd': step.usage?.cost_usd ?? undefined,
      'code.file.path': step.file,
      'code.line.number': step.line,
      'process.exit.code': step.code,
    },
  };
}

/** A call that gave no reply does not say which model was asked. */
function describeModelCall(
  { result, spend, input }: Outcome,
  models: Config['models'],
  withContent: boolean,
): Described {
  const message = (result as Reply | undefined)?.message;
  const { provider, model = message?.model } = (message && own(models, message.model)) ?? {};
  const parts = message?.parts.map((part) =>
    part.type === 'call'
      ? { type: 'tool_call', id: part.id, name: part.tool, arguments: part.args }
      : { type: part.type, content: part.text },
  );
  const finish_reason = message && toolCallsOf(message).length > 0 ? 'tool_call' : 'stop';
  return {
    name: `chat ${model ?? ''}`.trim(),
    isClient: true,
    attributes: {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': provider && (own(PROVIDERS, provider) ?? provider),
      'gen_ai.request.model': model,
      'gen_ai.usage.input_tokens': spend?.input_tokens,
      'gen_ai.usage.output_tokens': spend?.output_tokens,
      'qanat.cost_usd': spend?.cost_usd ?? undefined,
      ...(withContent && {
        'gen_ai.input.messages': JSON.stringify([{ role: 'user', parts: [{ type: 'text', content: input }] }]),
        'gen_ai.output.messages': parts && JSON.stringify([{ role: 'assistant', parts, finish_reason }]),
      }),
    },
  };
}

function describeToolCall({ input }: Outcome): Described {
  const [tool] = input.split(' ');
  return {
    name: `execute_tool ${tool}`,
    attributes: { 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': tool },
  };
}
