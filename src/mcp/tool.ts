import type { Tool as Listed } from '@modelcontextprotocol/server';
import * as z from 'zod';
import type { Run } from '../client/run.ts';
import { LONGEST_TIMER_MS } from '../common/duration.ts';
import { QanatError } from '../common/errors.ts';
import type { JsonMap } from '../common/json.ts';
import { clip, didYouMean } from '../common/text.ts';
import type { Question } from '../protocol/messages.ts';
import type { ClosedRun } from '../protocol/result.ts';
import type { Caller } from './caller.ts';

/** One call of a tool. */
export interface Call {
  caller: Caller;
  /** Aborts when it is time to answer, or the client no longer waits: it has cancelled the call, or is gone. */
  signal: AbortSignal;
  /** Whether the client cancelled. One that is merely gone has not. */
  isCancelled(): boolean;
  /** Present if the client asked for progress. */
  report?(message: string): void;
}

/** The same call, whose time is up after `ms` at the latest. */
export function within(call: Call, ms: number): Call {
  // `AbortSignal.timeout` would not do: its signal can be garbage-collected while only `any` refers to it.
  const timeout = new AbortController();
  setTimeout(() => timeout.abort(), Math.min(ms, LONGEST_TIMER_MS)).unref();
  return { ...call, signal: AbortSignal.any([call.signal, timeout.signal]) };
}

/** The same object as `--json` prints. */
export interface ToolReply {
  status: ClosedRun['status'] | 'started' | 'running' | 'waiting';
  data: object;
  /** With `waiting`: a question for the person, and how the call goes on once it has an answer. */
  asks?: { run: Run; question: Question; resume(call: Call): Promise<ToolReply> };
  /** Called once the reply has been sent, or is known never to be. */
  after?(received: boolean): Promise<void>;
}

export interface Tool {
  /** As `tools/list` shows it. */
  listed: Listed;
  /** Reports a mistake by throwing a `QanatError`. */
  call(args: JsonMap, call: Call): Promise<ToolReply>;
}

interface Spec<Shape extends z.ZodRawShape> extends Omit<Listed, 'inputSchema'> {
  args: Shape;
  call(args: z.infer<z.ZodObject<Shape>>, call: Call): Promise<ToolReply>;
}

/** A tool with fixed arguments. It checks them itself, so that a mistake is answered like any other. */
export function fixedTool<Shape extends z.ZodRawShape>({ args, call, ...about }: Spec<Shape>): Tool {
  const schema = z.object(args);
  const { $schema: _, ...inputSchema } = z.toJSONSchema(schema);
  return {
    listed: { ...about, inputSchema: inputSchema as Listed['inputSchema'] },
    async call(given, context) {
      // Some models fill every argument that they do not need with null.
      const present = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
      const wrong = schema
        .safeParse(present)
        .error?.issues.map(({ path, message }) => `${path[0]?.toString()}: ${message}.`);
      refuseArguments(about.name, present, Object.keys(args), wrong);
      // Zod's copy would lack a key named __proto__.
      return call(present as z.infer<typeof schema>, context);
    },
  };
}

/** Throws `invalid` if some argument is not among those `known`, or if there are other `problems`. */
export function refuseArguments(tool: string, given: JsonMap, known: string[], problems: string[] = []): void {
  const unknown = Object.keys(given)
    .filter((name) => !known.includes(name))
    .slice(0, 10)
    .map((name) => `There is no argument '${clip(name, 80)}'.${didYouMean(name, known)}`);
  const all = [...unknown, ...problems.slice(0, 10)];
  if (all.length > 0)
    throw new QanatError('invalid', `${all.join(' ')} ${tool} takes ${known.join(', ') || 'no arguments'}.`);
}
