/** From a plan to a picture. Every step has one way in and one way out, so arrows grow no faster than steps. */

import { own } from '../common/json.ts';
import { preview } from '../common/text.ts';
import { labelOf } from '../dsl/analysis/label.ts';
import { targetsOf } from '../dsl/analysis/plan-facts.ts';
import type { Argument, Pipeline, Pipelines, Plan, Step } from '../dsl/plan.ts';
import { Pen } from './pen.ts';
import type { Box, Picture, Shape } from './picture.ts';
import { sketchDot, sketchGraph } from './sketch-graphs.ts';

/** Past this many boxes a call stays one box: callees that share callees would multiply. */
const MAX_EXPANDED = 300;
const SHAPES: Partial<Record<Step['kind'], Shape>> = {
  ask: 'hexagon',
  match: 'diamond',
  transform: 'round',
};

export interface Span {
  first: Box;
  last: Box;
}

export interface Place {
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

export function below({ pen, pipelines, path }: Place, segment: string): Place {
  return { pen, pipelines, path: path === '' ? segment : `${path}.${segment}` };
}

function sketchPipeline({ steps, finally: cleanUp }: Pipeline, place: Place): Span {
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

export function sketchStep(step: Step, place: Place): Span {
  const { pen, pipelines, path, name } = place;
  if (step.kind === 'dot') return sketchDot(step, place);
  const title = [name, step.kind].filter(Boolean).join(': ') + (step.output ? ` → ${step.output}` : '');
  const first = pen.box(SHAPES[step.kind] ?? 'box', [title, subjectOf(step), step.if && `if ${step.if}`], path);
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
        pen.arrow(first, box, target.path.at(-1));
        pen.arrow(box, last);
      }
      return { first, last };
    }
    case 'fold': {
      const body = round(step.do, step.until ? `until ${step.until}` : 'one at a time');
      pen.arrow(body.last, body.first, 'next', { isDashed: true });
      return { first, last: lead(body) };
    }
    case 'for_each':
      return gather([lead(round(step.do, `${step.maxParallel} at a time`))], step.collect);
    case 'parallel': {
      const ends = step.branches.map((branch) =>
        lead(sketchStep(branch.do, { ...below(place, `branches.${branch.name}`), name: branch.name })),
      );
      return gather(ends, step.collect);
    }
    case 'graph':
      return { first, last: sketchGraph(step, first, place) };
    default:
      return { first, last: first };
  }
}

function subjectOf(step: Step): string {
  if (step.kind === 'transform') return step.value;
  if (step.kind === 'fold' || step.kind === 'for_each') return `over ${listOf(step.over)}`;
  const label = labelOf(step);
  return label === step.output ? '' : label;
}

function listOf(over: Argument): string {
  return 'expr' in over ? over.expr : preview(over.value, 60);
}
