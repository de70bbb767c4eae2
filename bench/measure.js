import { deepStrictEqual } from 'node:assert';

const PAIRS = Number(process.env.QANAT_BENCH_PAIRS ?? 3);

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const show = (ms) => (ms >= 1000 ? `${(ms / 1000).toPrecision(3)} s` : `${Number(ms.toPrecision(3))} ms`);

export function report(...cells) {
  console.log(`| ${cells.join(' | ')} |`);
}

/** Milliseconds. A wrong result ends the benchmark. */
export async function time(work, expected) {
  const began = performance.now();
  const result = await work();
  const ms = performance.now() - began;
  if (expected instanceof RegExp) deepStrictEqual(expected.test(result), true, String(result).slice(0, 500));
  else deepStrictEqual(result, expected);
  return ms;
}

export async function medianTime(work, expected, runs = PAIRS) {
  const times = [];
  while (times.length < runs) times.push(await time(work, expected));
  return median(times);
}

/**
 * Times every side once a round, in an order that alternates, and gives each side's times. A side is its work and the
 * result that it must give. `warmUp` adds a first round that is not counted.
 */
export async function alternate(sides, rounds = PAIRS, warmUp = true) {
  if (warmUp) await alternate(sides, 1, false);
  const times = Object.fromEntries(Object.keys(sides).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    const names = round % 2 ? Object.keys(sides).reverse() : Object.keys(sides);
    for (const name of names) times[name].push(await time(...sides[name]));
  }
  return times;
}

/** The median of the rounds' ratios. */
export const ratioOf = (times, others) => median(times.map((ms, round) => ms / others[round]));

/** Reports a ratio. A target is `>= N` times as fast, or `<= N` times as long. */
export function compare(title, ours, theirs, target) {
  const [sign, bound] = target.split(' ');
  const ratio = sign === '>=' ? ratioOf(theirs, ours) : ratioOf(ours, theirs);
  const met = sign === '>=' ? ratio >= bound : ratio <= bound;
  const figure = `${ratio.toFixed(2)}x ${sign === '>=' ? 'as fast' : 'as long'}`;
  report(title, show(median(ours)), show(median(theirs)), figure, `${target}x${met ? '' : ' MISSED'}`);
}

export function bound(title, value, limit, unit) {
  report(
    title,
    `${Number(value.toPrecision(3))} ${unit}`,
    '',
    '',
    `<= ${limit} ${unit}${value <= limit ? '' : ' MISSED'}`,
  );
}

/** Runs `count` tasks, `width` at a time. */
export async function inLanes(count, width, task) {
  const results = [];
  let next = 0;
  const lane = async () => {
    for (let index = next++; index < count; index = next++) results[index] = await task(index);
  };
  await Promise.all(Array.from({ length: width }, lane));
  return results;
}
