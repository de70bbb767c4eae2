/** Random pipelines, failures, edits and chains of retries, on a real server. Each write leaves a line when it succeeds. */
import { mkdirSync, rmSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { decide } from '../../src/activities/reuse/rules.ts';
import { project } from '../support/project.ts';

type Shape = { kind: 'write' | 'idempotent' } | { kind: 'steps' | 'parallel' | 'for_each' | 'fold'; inner: Shape[] };

const leaf = fc.record({ kind: fc.constantFrom('write', 'write', 'idempotent') });
const holding = (inner: fc.Arbitrary<any>) =>
  fc.record({
    kind: fc.constantFrom('steps', 'parallel', 'for_each', 'fold'),
    inner: fc.array(inner, { minLength: 1, maxLength: 2 }),
  });
const shapes = fc.array(fc.oneof(leaf, holding(fc.oneof(leaf, holding(leaf)))), { minLength: 2, maxLength: 4 });

/** A command adds to the text in its pipe, so the run's output depends on every result. */
function build(top: Shape[], edited?: number): { definition: string; names: string[] } {
  const names: string[] = [];
  let count = 0;
  const step = (shape: Shape, suffixes: string[], at: string): string => {
    const n = count++;
    if (!('inner' in shape)) {
      names.push(...suffixes.map((suffix) => `${shape.kind}${n}${suffix}`));
      const script = `test ! -e fail/$N && echo $N >> log && echo $N $(cat | cksum)${n === edited ? ' # edited' : ''}`;
      const env = `{N: !expr "'${shape.kind}${n}' + ${at}"}`;
      return `{shell: {command: '${script}', env: ${env}, parse: text, idempotent: ${shape.kind === 'idempotent'}}}`;
    }
    if (shape.kind === 'steps') return `{steps: [${shape.inner.map((each) => step(each, suffixes, at))}]}`;
    const collect = 'collect: {transform: {value: pipe}}';
    if (shape.kind === 'parallel')
      return `{parallel: {branches: {${shape.inner.map((each, i) => `b${i}: ${step(each, suffixes, at)}`)}}, ${collect}}}`;
    const items = suffixes.flatMap((suffix) => [`${suffix}a`, `${suffix}b`]);
    const keep = `{transform: {value: "${at} + item", output: at${n}}}`;
    const body = `{steps: [${keep}, ${shape.inner.map((each) => step(each, items, `at${n}`))}]}`;
    return shape.kind === 'fold'
      ? `{fold: {items: [a, b], init: "0", do: ${body}, output: last}}`
      : `{for_each: {items: [a, b], on_error: abort, do: ${body}, ${collect}}}`;
  };
  return { definition: `pipeline: main\nsteps: [${top.map((shape) => step(shape, [''], "''"))}]`, names };
}

test('no write runs twice unasked, and a retry that succeeds gives the result of an undisturbed run', async () => {
  const p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
  const failures = fc.array(fc.array(fc.nat(), { minLength: 1, maxLength: 2 }), { minLength: 1, maxLength: 3 });
  const seen = { stale: 0, reused: 0 };
  await fc.assert(
    fc.asyncProperty(shapes, failures, fc.option(fc.nat(6), { freq: 2 }), async (top: any, rounds, edited) => {
      const { definition, names } = build(top);
      const fail = (picks: number[]) => {
        rmSync(p.path('fail'), { recursive: true, force: true });
        mkdirSync(p.path('fail'));
        for (const pick of picks) p.write({ [`fail/${names[pick % names.length]}`]: '' });
      };
      fail([]);
      const undisturbed = await p.output(definition);
      p.write({ 'main.yaml': definition, log: '' });
      fail(rounds[0]);
      let result = await p.run({ file: 'main.yaml' });
      const id = result.data.run_id;

      const newDefinition = build(top, edited ?? undefined).definition;
      p.write({ 'main.yaml': newDefinition });
      for (const picks of [...rounds.slice(1), []]) {
        fail(picks);
        result = await (await p.qanat.retry(id)).result();
        if (result.data.error?.kind !== 'stale') continue;
        seen.stale++;
        expect(newDefinition).not.toBe(definition);
        result = await (await p.qanat.retry(result.data.run_id, { keep: ['all'] })).result();
      }
      seen.reused += result.data.reused;
      expect(result).toMatchObject({ status: 'ok', data: { output: undisturbed } });
      const once = (name: string) => name.startsWith('write') || newDefinition === definition;
      expect(p.lines('log').filter(once).sort()).toEqual(names.filter(once).sort());
    }),
    { seed: 12, numRuns: 25, endOnFailure: true },
  );
  expect(Math.min(seen.stale, seen.reused)).toBeGreaterThan(0);
}, 400_000);

test('with an undo on each write, a failed run leaves nothing, and a chain that succeeds leaves each write once', async () => {
  const p = await project({ 'qanat.yaml': 'shell: {sandbox: "off"}' });
  await fc.assert(
    fc.asyncProperty(shapes, fc.array(fc.nat(), { minLength: 1, maxLength: 2 }), async (top: any, picks) => {
      const built = build(top);
      const undo = "undo: {shell: {command: 'grep -vx $N log > $N.rest; mv $N.rest log', $1}}, concurrency: {key: log}";
      const definition = built.definition.replace(/(env: \{N: [^}]*\}), parse/g, `$1, ${undo}, parse`);
      p.write({ 'main.yaml': definition, log: '' });
      let id: string | undefined;
      for (const pick of [...picks, undefined]) {
        rmSync(p.path('fail'), { recursive: true, force: true });
        if (pick !== undefined) p.write({ [`fail/${built.names[pick % built.names.length]}`]: '' });
        const { status, data } = await (await (id ? p.qanat.retry(id) : p.start({ file: 'main.yaml' }))).result();
        id = data.run_id;
        expect([status, p.lines('log').sort()]).toEqual(
          pick === undefined ? ['ok', built.names.toSorted()] : ['error', []],
        );
      }
    }),
    { seed: 14, numRuns: 4, endOnFailure: true },
  );
}, 200_000);

test('whatever the facts, a finished write runs only when asked, and is reused out of date only when kept', () => {
  const facts = fc.record({
    inputChanged: fc.boolean(),
    afterChange: fc.boolean(),
    again: fc.boolean(),
    keep: fc.constantFrom(undefined, 'step', 'stale'),
    undone: fc.constantFrom(undefined, 'finally', 'rejected', 'lock', 'undo'),
  });
  fc.assert(
    fc.property(facts, ({ undone, ...rest }: any) => {
      const isOutOfDate = rest.inputChanged || rest.afterChange || undone !== undefined;
      const actionOf = (access: any) => decide({ ...rest, access, earlier: { state: 'finished', undone } }).action;
      expect(actionOf('write')).toBe(rest.again ? 'run' : isOutOfDate && !rest.keep ? 'stale' : 'reuse');
      // What is half undone is stale, whatever it is.
      if (undone === 'undo')
        return void expect([actionOf('change'), actionOf('model')]).toEqual(Array(2).fill(actionOf('write')));
      expect(actionOf('change')).toBe(rest.again || (isOutOfDate && rest.keep !== 'step') ? 'run' : 'reuse');
      expect(actionOf('model')).toBe(rest.again || (rest.inputChanged && rest.keep !== 'step') ? 'run' : 'reuse');
    }),
    { seed: 12, numRuns: 500 },
  );
});
