/** The keys `triggers` and `webhooks` of qanat.yaml. */
import { z } from 'zod';
import { parseDuration } from '../../common/duration.ts';
import { messageOf, type Position, QanatError } from '../../common/errors.ts';
import { parseExpression } from '../../dsl/expression/parse.ts';
import { ExpressionSyntaxError } from '../../dsl/expression/syntax.ts';
import type { Findings } from '../../dsl/load/findings.ts';
import type { Argument } from '../../dsl/plan.ts';
import { descend, offsetWithin, type YamlNode } from '../../dsl/yaml/node.ts';
import { type Calendar, parseCron } from './cron.ts';

const name = z.string().min(1).max(200);
const KINDS = ['schedule', 'webhook', 'watch', 'event'] as const;
const BELONGS_TO = {
  timezone: 'schedule',
  overlap: 'schedule',
  catch_up: 'schedule',
  secret_env: 'webhook',
  scheme: 'webhook',
  emit: 'webhook',
  key: 'emit',
  as: 'pipeline',
  on_settle: 'pipeline',
  max_parallel_runs: 'pipeline',
  stable_for: 'watch',
} as const;
const schemeName = z.enum(['github', 'gitlab', 'slack', 'stripe', 'standard', 'bearer']);
const DEFAULT_STABLE_FOR = '3s';

export const webhooksSchema = z.strictObject({
  listen: z
    .string()
    .refine((text) => Number(/^(?:\[[\da-f:.]+]|[\w.-]+):(\d+)$/i.exec(text)?.[1]) < 65_536, {
      error: 'expected HOST:PORT, such as 127.0.0.1:8787',
    })
    .default('127.0.0.1:8787'),
});

export const triggerSchema = z.strictObject({
  pipeline: name.optional(),
  emit: name.optional().describe('In place of pipeline: the type of the event that a webhook emits'),
  key: z.union([z.string(), z.number()]).optional().describe('Of that event: a literal, or an !expr over the payload'),
  name: name.optional().describe('run.trigger.name; by default the webhook, the event type, or else the pipeline'),
  schedule: z
    .union([z.string(), z.number()], 'expected a cron line, or an interval such as 15m')
    .optional()
    .describe('Five cron fields, or an interval such as 15m'),
  timezone: name.optional().describe('Of a cron line, such as Europe/Paris; UTC by default'),
  overlap: z.enum(['skip', 'allow']).optional().describe('While the last run is open; skip by default'),
  catch_up: z.enum(['latest', 'all']).optional().describe('Which of the missed times run; latest by default'),
  webhook: name
    .regex(/^[\w-][\w.-]*$/, 'expected letters, digits, _, - and ., as it is part of a URL')
    .optional()
    .describe('POST /webhooks/NAME'),
  secret_env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, 'expected the name of an environment variable')
    .optional(),
  scheme: schemeName.optional().describe('How the sender proves who it is; github by default'),
  watch: z.string().min(1).optional().describe('A pattern of files, such as inbox/*.csv'),
  stable_for: z
    .union([z.string(), z.number()])
    .refine((given) => Boolean(parseDuration(given)), 'expected a duration, such as 30s')
    .optional()
    .describe(`How long a file must stay unchanged before its run starts; ${DEFAULT_STABLE_FOR} by default`),
  event: name.optional().describe('The type of an event'),
  if: z.union([z.string(), z.boolean()], 'expected an expression').optional().describe('Over the payload, as ctx'),
  input: z.record(z.string(), z.unknown()).optional().describe('Literals and !expr, in place of the payload'),
  enabled: z.boolean().default(true),
  as: name.optional().describe('The identity that launches the runs'),
  on_settle: name.optional().describe('deliver, drop or a pipeline; by default only failures are delivered'),
  max_parallel_runs: z.int().min(1).max(1000).optional().describe('Further runs wait in a queue'),
});

export type SchemeName = z.infer<typeof schemeName>;

export type Timing = { everyMs: number } | { calendars: Calendar[]; timezone: string };

type Written = z.infer<typeof triggerSchema>;

/** An entry of `triggers`, ready for use. */
export interface TriggerEntry extends Omit<Written, 'if' | 'input' | 'key'> {
  /** Empty if it emits an event instead. */
  pipeline: string;
  /** Its `key`, as it is written. */
  eventKey?: Argument;
  kind: (typeof KINDS)[number];
  name: string;
  /** Unique in the project. It stays the same when the trigger's timing, condition or input changes. */
  key: string;
  at: Position;
  timing?: Timing;
  stableForMs: number;
  if?: string;
  input?: [name: string, argument: Argument][];
}

/** Reports every mistake that can be found in this file alone. `list` is the node that `written` was read from. */
export function readTriggers(written: Written[], list: YamlNode, findings: Findings): TriggerEntry[] {
  const seen = new Map<string, number>();
  return written.map((entry, index) => {
    const { node } = descend(list, [index]);
    const fail = (key: string, message: string) => findings.error(descend(node, [key]).node.start, message);
    const [kind = 'event', second] = KINDS.filter((each) => entry[each] !== undefined);
    if (second || entry[kind] === undefined)
      fail(second ?? '', 'A trigger takes one of schedule, webhook, watch and event.');
    for (const [key, owner] of Object.entries(BELONGS_TO))
      if (key in entry && !(owner in entry)) fail(key, `'${key}' can be used only with '${owner}'.`);
    if (kind === 'webhook' && entry.enabled && !entry.secret_env)
      fail('webhook', 'A webhook needs a secret, or anyone could start runs. Name its variable in secret_env.');
    const sharing = written.find(
      ({ webhook, enabled }) => enabled && webhook !== undefined && webhook === entry.webhook,
    );
    if (entry.enabled && sharing && (sharing.scheme ?? 'github') !== (entry.scheme ?? 'github'))
      fail(
        'scheme',
        `An earlier trigger has the webhook '${entry.webhook}' with another scheme. Give each sender its own webhook.`,
      );

    if ('pipeline' in entry === 'emit' in entry) fail('emit', "A trigger takes 'pipeline', or for a webhook 'emit'.");
    const keyNode = node.entries?.get('key')?.node;
    if (keyNode?.tag === undefined && /^ctx\./.test(String(entry.key)))
      fail('key', `Without the tag !expr before it, the key is the text '${entry.key}'.`);

    const { pipeline = '', webhook, event, name = webhook ?? event ?? pipeline } = entry;
    const identity = JSON.stringify([kind, webhook ?? event, pipeline, name]);
    const duplicates = seen.get(identity) ?? 0;
    seen.set(identity, duplicates + 1);
    const mapping = node.entries?.get('input')?.node.entries;
    return {
      ...entry,
      kind,
      pipeline,
      name,
      eventKey: keyNode && argumentAt(keyNode, findings),
      key: `${identity}${duplicates}`,
      at: findings.source.position(node.start),
      timing: timingOf(entry, fail),
      stableForMs: parseDuration(entry.stable_for ?? DEFAULT_STABLE_FOR) as number,
      if: entry.if === undefined ? undefined : expressionAt(descend(node, ['if']).node, findings),
      input: mapping && [...mapping].map(([key, { node }]) => [key, argumentAt(node, findings)]),
    };
  });
}

/** The nodes of a `triggers` list that may be tagged `!expr`. */
export function expressionPlaces({ items = [] }: YamlNode): YamlNode[] {
  return items
    .flatMap(({ entries }) => [
      entries?.get('if'),
      entries?.get('key'),
      ...(entries?.get('input')?.node.entries?.values() ?? []),
    ])
    .flatMap((entry) => (entry?.node.tag === '!expr' ? [entry.node] : []));
}

function timingOf({ schedule, timezone }: Written, fail: (key: string, message: string) => void): Timing | undefined {
  if (schedule === undefined) return undefined;
  const everyMs = parseDuration(schedule);
  if (everyMs !== undefined) {
    if (everyMs === 0 || everyMs % 1000 !== 0)
      fail('schedule', 'An interval is a whole number of seconds, at least 1s.');
    return { everyMs };
  }
  try {
    const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: timezone ?? 'UTC' }).resolvedOptions();
    // Newer Nodes also take an offset such as +02:00, which Temporal does not.
    if (/^[+-]/.test(timeZone)) throw new RangeError();
    return { calendars: parseCron(String(schedule)), timezone: timeZone };
  } catch (error) {
    if (error instanceof QanatError) fail('schedule', messageOf(error));
    else fail('timezone', `There is no time zone '${timezone}'. Give a name such as Europe/Paris.`);
    return undefined;
  }
}

function argumentAt(node: YamlNode, findings: Findings): Argument {
  return node.tag === '!expr' ? { expr: expressionAt(node, findings) } : { value: node.value };
}

/** The source of an expression. A mistake in it is reported at its place in the file. */
export function expressionAt(node: YamlNode, findings: Findings): string {
  const source = String(node.value);
  try {
    parseExpression(source);
  } catch (error) {
    if (!(error instanceof ExpressionSyntaxError)) throw error;
    findings.error(offsetWithin(node, error.offset, findings.source.text), error.message);
  }
  return source;
}
