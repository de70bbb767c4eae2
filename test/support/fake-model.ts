/**
 * A local HTTP server that stands in for a model, in the wire format of each provider.
 * As a process of its own: `node scripts/fake-model.js [--port N] [--delay MS]`.
 */
import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { FORMATS, serialize } from './fake-model-formats.ts';
import { STREAMS } from './fake-model-streams.ts';

type FakeProvider = keyof typeof FORMATS;
export type FakeMessage = { role: 'user' | 'assistant' | 'tool'; text: string };
/** A string in `args` is sent as it is. */
export type FakeToolCall = { name: string; args?: object | string; id?: string };

export interface FakeRequest {
  provider: FakeProvider;
  model: string;
  system: string;
  messages: FakeMessage[];
  /** The first message. */
  prompt: string;
  /** Counts from 1, within its conversation. */
  turn: number;
  tools: string[];
  /** The JSON Schema that the provider was asked to enforce. */
  enforced?: any;
  maxTokens?: number;
  streams: boolean;
  headers: IncomingHttpHeaders;
  body: any;
}

export interface FakeReply {
  text?: string;
  /** Sent as the text. */
  json?: unknown;
  calls?: FakeToolCall[];
  stop?: 'length' | 'filter';
  /** The provider's own word for how the reply ended. */
  finish?: string;
  /** What the provider wants back in the next turn. */
  signature?: string;
  /** 10 in and 5 out, unless given. */
  usage?: { input: number; output: number; cached?: number; written?: number; reasoning?: number };
  /** Fails with this status, and `text` as the message. */
  status?: number;
  headers?: Record<string, string>;
  /** Sent in place of the provider's format. */
  body?: string;
  /** Closes the connection without an answer. */
  hangUp?: true;
  /** Answers with one body, although a stream was asked for. */
  whole?: true;
  /** Is awaited after the event with the first line of the text. What it gives is the last event, or with `null` none is. */
  midway?(): Promise<object | null | undefined> | object | null;
}

/** A string is a reply's text. Without a text or calls, the reply is an instance of the schema, or else an echo of the user. */
type Answer = FakeReply | string | undefined;
type Responder = (request: FakeRequest) => Answer | Promise<Answer>;

export interface FakeModel {
  /** The `base_url`, for any provider. */
  url: string;
  requests: FakeRequest[];
  /** Forgets the requests so far, and answers the next ones with these, in order. */
  script(...answers: (Answer | Responder)[]): void;
  /** Forgets the requests so far, and answers all further ones with this. */
  respond(responder: Responder): void;
  close(): Promise<void>;
}

function instanceOf(schema: any): unknown {
  if (schema.enum) return schema.enum[0];
  if (schema.type === 'array') return [instanceOf(schema.items)];
  if (schema.type === 'object')
    return Object.fromEntries(
      Object.entries(schema.properties ?? {}).map(([name, field]) => [name, instanceOf(field)]),
    );
  return { boolean: true, number: 1, integer: 1 }[schema.type as string] ?? 'text';
}

function defaultText({ system, enforced, messages }: FakeRequest): string {
  const described = /JSON Schema:\n(.*)$/.exec(system)?.[1];
  const schema = described ? JSON.parse(described) : enforced;
  return schema ? JSON.stringify(instanceOf(schema)) : messages.findLast(({ role }) => role === 'user')!.text;
}

async function stream(events: object[], { text = '', midway }: FakeReply, response: ServerResponse): Promise<unknown> {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  const send = (event: object) => response.write(`data: ${serialize(event)}\n\n`);
  const firstLine = midway && JSON.stringify(/^.*\n?/.exec(text)![0]);
  const middle = firstLine && events.find((event) => !('item' in event) && JSON.stringify(event).includes(firstLine));
  for (const event of events) {
    send(event);
    const last = event === middle ? await midway!() : undefined;
    if (last) send(last);
    if (last !== undefined) break;
  }
  return response.end();
}

export async function startFakeModel(options: { port?: number; delayMs?: number; respond?: Responder } = {}) {
  let responder: Responder = options.respond ?? (() => undefined);
  const requests: FakeRequest[] = [];

  async function handle(incoming: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const path = incoming.url!;
    const provider = (Object.keys(FORMATS) as FakeProvider[]).find((name) => FORMATS[name].path.test(path));
    if (!provider) return response.writeHead(404).end('no such path');
    const format = FORMATS[provider];
    const body = await json(incoming);
    const read = format.read(body, path);
    const turn = read.messages.filter(({ role }) => role === 'assistant').length + 1;
    const streams = body.stream === true || path.includes(':stream');
    const request = {
      ...read,
      provider,
      streams,
      prompt: read.messages[0].text,
      turn,
      headers: incoming.headers,
      body,
    };
    requests.push(request);

    const answer = await responder(request);
    if (options.delayMs) await sleep(options.delayMs);
    const reply: FakeReply = typeof answer === 'string' ? { text: answer } : (answer ?? {});
    if (reply.hangUp) return response.destroy();
    const { status = 200, usage = { input: 10, output: 5 } } = reply;
    const calls = (reply.calls ?? []).map((call, index) => ({ id: `call_${turn}_${index}`, ...call }));
    const text = reply.text ?? JSON.stringify(reply.json) ?? (calls.length > 0 ? '' : defaultText(request));
    const written = status === 200 ? format.write({ ...reply, text, calls, usage }, body) : format.error(status, text);
    if (streams && status === 200 && !reply.whole && reply.body === undefined)
      return stream(STREAMS[provider](written, body), { ...reply, text }, response);
    response.writeHead(status, { 'content-type': 'application/json', ...reply.headers });
    return response.end(reply.body ?? serialize(written));
  }

  const server = createServer((incoming, response) => {
    handle(incoming, response).catch((error) => response.writeHead(400).end(`The fake model broke: ${error.stack}`));
  });
  await once(server.listen(options.port ?? 0, '127.0.0.1'), 'listening');

  const fake: FakeModel = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests,
    respond(next) {
      requests.length = 0;
      responder = next;
    },
    script(...answers) {
      fake.respond((request) => {
        const next = answers.shift();
        return typeof next === 'function' ? next(request) : next;
      });
    },
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
  return fake;
}
