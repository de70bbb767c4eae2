import { afterAll, expect, test } from '@jest/globals';
import { z } from 'zod';
import { defineTool } from '../../src/activities/tools/define.ts';
import { Toolbox } from '../../src/activities/tools/toolbox.ts';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

const giving = (name: string, run: () => unknown, more = {}) =>
  defineTool({ name, description: name, input: z.object({}), run, ...more });

test('a tool gets parsed arguments, secrets and its idempotency key', async () => {
  const pay = defineTool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({ cents: z.int().default(1), token: z.string() }),
    run: ({ cents, token }, { idempotencyKey }) => [cents, token.length, idempotencyKey],
  });
  const p = await bench({ tools: [pay], env: { TOKEN: 'abc' } });
  expect(await p.tool('pay', {}, { secrets: { token: 'TOKEN' } })).toEqual([1, 3, 'key-1']);
  await expect(p.tool('pay', { cents: 0.5, token: '' })).rejects.toMatchObject(fault('tool', 'cents'));
  const [listed] = await p.context.tools.list(p.context.settings, ['pay']);
  expect(listed?.inputSchema).toMatchObject({ type: 'object', required: ['token'] });
});

test('its result becomes JSON without losing anything, or the step fails', async () => {
  const tools = [
    giving('nothing', () => {}),
    giving('odd', () => ({ at: new Date(0), id: 2n ** 64n, set: new Set([1]), map: new Map([['a', 1n]]) })),
    giving('nan', () => ({ mean: 0 / 0 })),
    giving('throws', () => Promise.reject(new Error('card declined'))),
  ];
  const p = await bench({ tools });
  expect(await p.tool('nothing')).toBeNull();
  expect(await p.tool('odd')).toEqual({
    at: '1970-01-01T00:00:00.000Z',
    id: '18446744073709551616',
    set: [1],
    map: { a: 1 },
  });
  await expect(p.tool('nan')).rejects.toMatchObject(fault('tool', 'mean'));
  await expect(p.tool('throws')).rejects.toMatchObject(fault('tool', 'card declined'));
});

test('it runs again after a crash only if it, or its step, says that it may', async () => {
  const p = await bench({ tools: [giving('a', () => 1), giving('b', () => 1, { readOnly: true })] });
  const repeats = [p.repeatOf('a', {}), p.repeatOf('a', {}, { idempotent: true }), p.repeatOf('b', {})];
  expect(await Promise.all(repeats)).toEqual(['never', 'safe', 'safe']);
});

test('a name that is taken, or that no model would accept, is refused', async () => {
  expect(() => giving('two words', () => 1)).toThrow('cannot name a tool');
  expect(() => new Toolbox({ root: '.', tools: [giving('read_file', () => 1)] })).toThrow('Two tools');
});

test('a definition that lacks a part is refused where it is written', () => {
  const definition = { name: 'half', description: 'Half a tool.', input: { type: 'object' } };
  expect(() => defineTool(definition as any)).toThrow(/half needs `input`.*; `run`/);
});
