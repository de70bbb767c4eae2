import type { DotStep, Work } from '../dsl/dot/plan.ts';
import type { GraphStep } from '../dsl/graph/plan.ts';
import type { Box, Shape } from './picture.ts';
import { below, type Span, type Place, sketchStep } from './sketch.ts';

const SHAPES: Partial<Record<Work['handler'], Shape>> = {
  gate: 'diamond',
  human: 'hexagon',
  noop: 'round',
};

/** Draws the nodes below `head`, and gives the box that what follows the graph leaves from. */
export function sketchGraph({ nodes, result }: GraphStep, head: Box, place: Place): Box {
  const pen = place.pen.framed('');
  const spans = new Map(
    nodes.map(({ name, do: step }) => [name, sketchStep(step, { ...below(place, `nodes.${name}`), pen, name })]),
  );
  const spanOf = (name: string) => spans.get(name) as Span;
  const needed = new Set(nodes.flatMap(({ needs }) => needs));
  const last = pen.box('round', ['result', result]);
  for (const { name, needs, join, end, if: condition } of nodes) {
    const label = [join && 'any', condition && `if ${condition}`].filter(Boolean).join(', ');
    const sources = needs.length > 0 ? needs.map((need) => spanOf(need).last) : [head];
    for (const source of sources) pen.arrow(source, spanOf(name).first, label, { isDashed: join === 'any' });
    if (end || !needed.has(name)) pen.arrow(spanOf(name).last, last, end && 'end');
  }
  return last;
}

export function sketchDot({ nodes, start }: DotStep, place: Place): Span {
  const { pen } = place;
  const pathOf = (name: string) => below(place, `nodes.${name}`).path;
  const boxes = new Map<string, Box>();
  for (const { name, goalGate, do: step } of nodes) {
    const { handler } = step.work;
    const model = 'brief' in step.work ? step.work.brief.agent.model : undefined;
    const lines = [
      `${name}: ${handler}`,
      step.label !== name && step.label,
      model && `model ${model}`,
      goalGate && 'goal gate',
    ];
    boxes.set(name, pen.box(SHAPES[handler] ?? 'box', lines, pathOf(name)));
  }
  const boxOf = (name: string) => boxes.get(name) as Box;
  for (const { name, edges, do: step } of nodes) {
    const { work } = step;
    if ('planner' in work) {
      const workers = pen.framed('').box('box', [`up to ${work.maxTasks} workers`], pathOf(`${name}_task_*`));
      pen.arrow(boxOf(name), workers);
      pen.arrow(workers, boxOf(work.converge));
    } else if ('converge' in work) pen.arrow(boxOf(name), boxOf(work.converge), 'converge', { isDashed: true });
    for (const { to, label, condition, weight } of edges) {
      if ('planner' in work && to === work.converge) continue;
      const words = [label, condition, weight !== 1 && `weight ${weight}`];
      pen.arrow(boxOf(name), boxOf(to), words.filter(Boolean).join(', '));
    }
  }
  const ends = nodes.filter(({ edges, do: step }) => edges.length === 0 && !('converge' in step.work));
  if (ends.length === 1) return { first: boxOf(start), last: boxOf(ends[0]?.name ?? start) };
  const last = pen.box('round', ['result']);
  for (const { name } of ends) pen.arrow(boxOf(name), last);
  return { first: boxOf(start), last };
}
