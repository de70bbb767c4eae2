/** Places the boxes, frames and arrows of a picture. */
import { graphlib, layout } from '@dagrejs/dagre';
import type { Box, Frame, Picture } from '../../render/picture.ts';

export const LINE_PIXELS = 17;
const PADDING = { x: 14, y: 8 };
/** Boxes have a few widths, so that a count which grows does not move the whole picture. */
const WIDTH_STEP = 24;

type Point = { x: number; y: number };
/** `x` and `y` are its middle. */
export type Area = Point & { width: number; height: number };

export interface Layout {
  width: number;
  height: number;
  boxes: Map<number, Area>;
  frames: (Area & { title: string })[];
  /** In the order of the picture's arrows. `x` and `y` place the label. */
  arrows: (Partial<Point> & { points: Point[] })[];
}

const ruler = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
ruler.font = `500 12px ${getComputedStyle(document.documentElement).fontFamily}`;
const widthOf = (text: string) => ruler.measureText(text).width;

export function sizeOf({ lines }: Box): Pick<Area, 'width' | 'height'> {
  const width = Math.max(0, ...lines.map(widthOf)) + 2 * PADDING.x;
  return { width: Math.ceil(width / WIDTH_STEP) * WIDTH_STEP, height: lines.length * LINE_PIXELS + 2 * PADDING.y };
}

export function layOut(picture: Picture): Layout {
  const graph = new graphlib.Graph({ compound: true, multigraph: true });
  graph.setGraph({ ranksep: 26, nodesep: 20, marginx: 8, marginy: 8 });
  const [boxes, frames]: [Layout['boxes'], Layout['frames']] = [new Map(), []];

  // dagre writes the places into the objects that it is given.
  const add = (frame: Frame, parent?: string) => {
    for (const box of frame.boxes) {
      const area = { x: 0, y: 0, ...sizeOf(box) };
      boxes.set(box.id, area);
      graph.setNode(String(box.id), area);
      if (parent) graph.setParent(String(box.id), parent);
    }
    for (const inner of frame.frames) {
      const area = { x: 0, y: 0, width: 0, height: 0, title: inner.title };
      const name = `frame ${frames.push(area)}`;
      graph.setNode(name, area);
      if (parent) graph.setParent(name, parent);
      add(inner, name);
    }
  };
  add(picture);
  const arrows = picture.arrows.map(({ from, to, label }, index) => {
    const arrow = { points: [], ...(label && { width: widthOf(label), height: LINE_PIXELS, labelpos: 'c' as const }) };
    graph.setEdge(String(from.id), String(to.id), arrow, String(index));
    return arrow;
  });
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return { width, height, boxes, frames, arrows };
}
