import { describe, expect, test } from '@jest/globals';
import { defaultPayloadConverter as converter, type Payload, type SerializationContext } from '@temporalio/common';
import fc from 'fast-check';
import { signingCodec } from '../../src/client/payloads/converter.ts';
import { isUnsigned } from '../../src/protocol/unsigned.ts';

const owner = signingCodec('the key');
const workflow = (workflowId: string): SerializationContext => ({ type: 'workflow', namespace: 'default', workflowId });
const raw = (text: string, encoding = 'json/plain'): Payload => ({
  metadata: { encoding: Buffer.from(encoding) },
  data: Buffer.from(text),
});
const sign = (values: unknown[], id: string, codec = owner) =>
  codec.encode(
    values.map((value) => converter.toPayload(value)),
    workflow(id),
  );
const read = async (payloads: Payload[], context?: SerializationContext, codec = owner) =>
  (await codec.decode(payloads, context)).map((payload) => converter.fromPayload(payload));

describe('with a key', () => {
  test("the owner's values come back as they were, and stay plain JSON on the server", async () => {
    const payloads = await sign([{ a: 1 }, undefined, 'é'], 'run');
    expect(await read(payloads, workflow('run'))).toEqual([{ a: 1 }, undefined, 'é']);
    expect(converter.fromPayload(payloads[0]!)).toEqual({ a: 1 });
    expect(Object.keys(payloads[0]!.metadata!)).toEqual(['encoding']);
    expect(await sign([{ a: 1 }, undefined, 'é'], 'run')).toEqual(payloads);
  });

  test('a value without a signature, with that of another key, or changed since it was signed is unsigned', async () => {
    const [other] = await sign([2], 'run', signingCodec('another key'));
    const [changed] = await sign([0], 'run');
    for (const [payload, value] of [
      [raw('1'), 1],
      [other!, 2],
      [{ ...changed, data: Buffer.concat([Buffer.from('3'), changed!.data!.subarray(1)]) }, 3],
    ] as const)
      expect(await read([payload], workflow('run'))).toEqual([{ $foreign: value }]);
  });

  test('a signature is good only for its workflow, its kind of use and its place among the arguments', async () => {
    const [frame, large] = (await sign(['frame', 'large'], 'run')) as [Payload, Payload];
    const [otherFrame] = (await sign(['other frame'], 'run')) as [Payload];
    const activity = { type: 'activity', namespace: 'default', workflowId: 'run', isLocal: false } as const;
    expect(await read([frame], workflow('another run'))).toEqual([{ $foreign: 'frame' }]);
    expect(await read([frame], activity)).toEqual([{ $foreign: 'frame' }]);
    expect(await read([large], workflow('run'))).toEqual([{ $foreign: 'large' }]);
    expect(await read([otherFrame, large], workflow('run'))).toEqual(['other frame', { $foreign: 'large' }]);
  });

  test('a value too large for any history is signed just as firmly', async () => {
    const payloads = await sign(['x'.repeat(3_000_000)], 'run');
    const changed = { ...payloads[0], data: Buffer.from(JSON.stringify('y'.repeat(3_000_000))) };
    expect((await read(payloads, workflow('run')))[0]).toHaveLength(3_000_000);
    expect((await read(payloads, workflow('another run'))).map(isUnsigned)).toEqual([true]);
    expect((await read([changed], workflow('run'))).map(isUnsigned)).toEqual([true]);
  });

  test("a schedule's request is good for the runs that it starts", async () => {
    const payloads = await sign(['request'], 'nightly');
    expect(await read(payloads, workflow('nightly-2030-01-02T03:04:05Z'))).toEqual(['request']);
  });

  test('a history can be read without knowing where each payload stood', async () => {
    const [, second] = await sign([1, 2], 'run');
    expect(await read([second!])).toEqual([2]);
  });

  test('text that is not one JSON value is unsigned and empty', async () => {
    expect(await read([raw('1,"definition":"x"')], workflow('run'))).toEqual([{ $foreign: null }]);
  });

  test('any bytes in any encoding decode, and are unsigned', async () => {
    const encoding = fc.constantFrom('json/plain', 'binary/null', 'binary/plain', 'json/protobuf', 'unheard-of', '');
    const data = fc.oneof(
      fc.uint8Array(),
      fc.json().map((text) => Buffer.from(text)),
      fc.constantFrom<any>(null, []),
      fc.array(fc.constantFrom(9, 32), { minLength: 150, maxLength: 170 }).map((bytes) => Buffer.from(bytes)),
    );
    const property = fc.asyncProperty(encoding, data, async (name, bytes) => {
      const payloads = [{ metadata: { encoding: Buffer.from(name) }, data: bytes }, {}];
      expect((await read(payloads, workflow('run'))).map(isUnsigned)).toEqual([true, true]);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

test('on a shared server any value comes back, also to a reader that does not encrypt, and is not plain', async () => {
  const property = fc.asyncProperty(fc.option(fc.json(), { nil: undefined }), async (json) => {
    const values = [json && { secret: json }];
    const payloads = await sign(values, 'run', signingCodec('the key', true));
    expect(Buffer.from(payloads[0]!.data!).includes('secret')).toBe(false);
    expect(await read(payloads, workflow('run'))).toEqual(values);
    expect(await read(payloads, workflow('run'), signingCodec('another key', true))).toEqual([
      { $foreign: null, encoding: expect.stringContaining('encrypted') },
    ]);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

test("another client's long integers become text, with a key and without, and Qanat's own numbers stay numbers", async () => {
  const keyless = signingCodec(undefined);
  const sent = raw('{"id": 12345678901234567890}');
  expect(await read([sent], workflow('run'))).toEqual([{ $foreign: { id: '12345678901234567890' } }]);
  expect(await read([sent], workflow('run'), keyless)).toEqual([{ id: '12345678901234567890' }]);
  expect(await read(await sign([2 ** 64], 'run', keyless), workflow('run'), keyless)).toEqual([2 ** 64]);
});
