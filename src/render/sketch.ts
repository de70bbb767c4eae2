/** From a plan to a picture. Every step has one way in and one way out, so arrows grow no faster than steps. */

import { own } from '../common/json.ts';
import { preview } from '../common/text.ts';
import { labelOf } from '../dsl/analysis/label.ts';
import { targetsOf } from '../dsl/analysis/plan-facts.ts';
import type { DotStep, Work } from '../dsl/dot/plan.ts';
import type { GraphStep } from '../dsl/graph/plan.ts';
import type { Argument, Pipeline, Pipelines, Plan, Step } from '../dsl/plan.ts';
import { Pen } from './pen.ts';
import type { Box, Picture, Shape } from './picture.ts';

/** Past this many boxes a call stays one box: callees that share callees would multiply. */
const MAX_EXPANDED = 300;
const SHAPES: Partial<Record<Step['kind'], Shape>> = {
  ask: 'hexagon',
  match: 'diamond',
  sleep: 'round',
  transform: 'round',
  wait: 'hexagon',
};

interface Span {
  first: Box;
  last: Box;
}

interface Place {
  pen: Pen;
  pipelines: Pipelines;
  path: string;
  /** Of the node that the step is. */
  name?: string;
}

export function sketch({ entry, pipelines }: Plan): Picture {
  const pipeline = own(pipelines, entry) as Pipeline;
  const pen = Pen.open(pipeline.name, pipeline.file);
  sketchPipeline(pipeline, { pen, pipelines, path: '' });
  return pen.picture;
}

function below({ pen, pipelines, path }: Place, segment: string): Place {
  return { pen, pipelines, path: path === '' ? segment : `${path}.${segment}` };
}

function sketchPipeline(pipeline: Pipeline, outer: Place): Span {
  const { steps, finally: cleanUp } = pipeline;
  const lock = lockOf(pipeline);
  const place = lock ? { ...outer, pen: outer.pen.framed(lock) } : outer;
  const body = sketchSequence('steps', steps, place);
  if (!cleanUp) return body;
  const tail = sketchSequence('finally', cleanUp, { ...place, pen: place.pen.framed('finally') });
  place.pen.arrow(body.last, tail.first, undefined, { isDashed: true });
  return { first: body.first, last: tail.last };
}

function sketchSequence(key: string, steps: Step[], place: Place): Span {
  return steps
    .map((step, index) => sketchStep(step, below(place, `${key}[${index}]`)))
    .reduce((before, next) => {
      place.pen.arrow(before.last, next.first);
      return { first: before.first, last: next.last };
    });
}

function sketchStep(step: Step, place: Place): Span {
  const span = sketchKind(step, place);
  if (step.undo)
    place.pen.arrow(span.first, sketchStep(step.undo, below(place, 'undo')).first, 'undo', { isDashed: true });
  return span;
}

function lockOf({ concurrency }: Step | Pipeline): string | undefined {
  return concurrency && `lock ${listOf(concurrency.key)}`;
}

function sketchKind(step: Step, place: Place): Span {
  const { pen, pipelines, path, name } = place;
  if (step.kind === 'dot') return sketchDot(step, place);
  const title = [name, step.kind].filter(Boolean).join(': ') + (step.output ? ` → ${step.output}` : '');
  const first = pen.box(
    SHAPES[step.kind] ?? 'box',
    [title, subjectOf(step), step.if && `if ${step.if}`, lockOf(step)],
    path,
  );
  const lead = ({ first: to, last }: Span, label?: string) => {
    pen.arrow(first, to, label);
    return last;
  };
  const gather = (ends: Box[], collect: Step): Span => {
    const span = sketchStep(collect, { ...below(place, 'collect'), name: 'collect' });
    for (const end of ends) pen.arrow(end, span.first);
    return { first, last: span.last };
  };
  const round = (body: Step, caption: string) =>
    sketchStep(body, { ...below(place, 'do[*]'), pen: pen.framed(caption) });

  switch (step.kind) {
    case 'steps':
      return { first, last: lead(sketchSequence('steps', step.steps, { ...place, pen: pen.framed('') })) };
    case 'call': {
      const callee = own(pipelines, step.pipeline) as Pipeline;
      if (pen.drawn > MAX_EXPANDED) return { first, last: first };
      return {
        first,
        last: lead(sketchPipeline(callee, { pipelines, path, pen: pen.framed(callee.name, callee.file) })),
      };
    }
    case 'match': {
      const last = pen.box('round', ['result']);
      for (const target of targetsOf(step)) {
        // Every target runs at the same path, so it is its file that tells which one did.
        const box = pen.box(
          'box',
          ['call', target.pipeline],
          `${path}.steps[0]`,
          own(pipelines, target.pipeline)?.file,
        );
        pen.arrow(first, box, target.path.at(-1)?.toString());
        pen.arrow(box, last);
      }
      return { first, last };
    }
    case 'fold':
    case 'repeat': {
      const body = round(step.do, step.until ? `until ${step.until}` : 'one at a time');
      pen.arrow(body.last, body.first, 'next', { isDashed: true });
      return { first, last: lead(body) };
    }
    case 'for_each':
      return gather(
        [lead(round(step.do, `${step.computed?.max_parallel ?? step.maxParallel} at a time`))],
        step.collect,
      );
    case 'parallel': {
      const ends = step.branches.map((branch) =>
        lead(sketchStep(branch.do, { ...below(place, `branches.${branch.name}`), name: branch.name })),
      );
      return gather(ends, step.collect);
    }
    case 'ask':
      if (step.notify) {
        const notice = sketchStep(step.notify, { ...below(place, 'notify'), name: 'notify' });
        pen.arrow(first, notice.first, undefined, { isDashed: true });
      }
      return { first, last: first };
    case 'graph':
      return { first, last: sketchGraph(step, first, place) };
    default:
      return { first, last: first };
  }
}

function subjectOf(step: Step): string {
  if (step.label !== undefined) return labelOf(step);
  if (step.kind === 'transform') return step.value;
  if (step.kind === 'fold' || step.kind === 'for_each') return `over ${listOf(step.over)}`;
  const label = labelOf(step);
  return label === step.output ? '' : label;
}

function listOf(over: Argument): string {
  return 'expr' in over ? over.expr : preview(over.value, 60);
}

const NODE_SHAPES: Partial<Record<Work['handler'], Shape>> = {
  gate: 'diamond',
  human: 'hexagon',
  noop: 'round',
  conditional: 'diamond',
  question: 'hexagon',
  start: 'round',
  exit: 'round',
  wait: 'round',
};

/** Draws the nodes below `head`, and gives the box that what follows the graph leaves from. */
function sketchGraph({ nodes, result }: GraphStep, head: Box, place: Place): Box {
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

function sketchDot({ nodes, start, attractor, branch }: DotStep, place: Place): Span {
  const { pen } = place;
  const gates = new Map(attractor?.gates.map(({ name, target }) => [name, target]));
  const pathOf = (name: string) => below(place, `nodes.${name}`).path;
  const boxes = new Map<string, Box>();
  for (const { name, goalGate, do: step } of nodes) {
    const { handler } = step.work;
    const model = 'brief' in step.work ? step.work.brief.agent.model : undefined;
    const lines = [
      `${name}: ${handler}`,
      step.label !== name && step.label,
      model && `model ${model}`,
      (goalGate || gates.has(name)) && 'goal gate',
    ];
    boxes.set(name, pen.box(NODE_SHAPES[handler] ?? 'box', lines, pathOf(name)));
  }
  const boxOf = (name: string) => boxes.get(name) as Box;
  const ends: Box[] = [];
  for (const { name, edges, retryTarget = gates.get(name), do: step } of nodes) {
    const { work } = step;
    if (work.handler === 'fan_out') {
      for (const { name: first, do: graph } of work.branches) {
        const inside = below(place, `nodes.${name}.branches.${first}`);
        const span = sketchDot(graph, { ...inside, pen: graph.branch === 'writes' ? pen.framed('worktree') : pen });
        pen.arrow(boxOf(name), span.first);
        pen.arrow(span.last, boxOf(work.converge));
      }
      continue;
    }
    if ('planner' in work) {
      const workers = pen.framed('').box('box', [`up to ${work.maxTasks} workers`], pathOf(`${name}_task_*`));
      pen.arrow(boxOf(name), workers);
      pen.arrow(workers, boxOf(work.converge));
    } else if ('converge' in work) pen.arrow(boxOf(name), boxOf(work.converge), 'converge', { isDashed: true });
    else if (edges.length === 0 || (branch && edges.some(({ to }) => !boxes.has(to)))) ends.push(boxOf(name));
    for (const { to, label, condition, weight, restarts } of edges) {
      if (!boxes.has(to) || ('planner' in work && to === work.converge)) continue;
      const words = [label, condition, weight !== (attractor ? 0 : 1) && `weight ${weight}`, restarts && 'restart'];
      pen.arrow(boxOf(name), boxOf(to), words.filter(Boolean).join(', '));
    }
    if (retryTarget !== undefined && boxes.has(retryTarget))
      pen.arrow(boxOf(name), boxOf(retryTarget), 'retry target', { isDashed: true });
  }
  if (ends.length === 1) return { first: boxOf(start), last: ends[0] as Box };
  const last = pen.box('round', ['result']);
  for (const end of ends) pen.arrow(end, last);
  return { first: boxOf(start), last };
}
