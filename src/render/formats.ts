import { type Box, boxesOf, COLOURS, type Frame, type Picture, type Shape } from './picture.ts';

export const FORMATS = {
  svg: async (picture: Picture) =>
    (await (await import('@viz-js/viz')).instance()).renderString(toDot(picture), { format: 'svg' }),
  mermaid: toMermaid,
  dot: toDot,
};

const DOT_SHAPES: Record<Shape, string> = {
  box: 'shape=box',
  round: 'shape=box, style="filled,rounded"',
  diamond: 'shape=diamond, margin=0.02',
  hexagon: 'shape=hexagon, margin=0.02',
};

/** Graphviz reads backslashes and HTML entities inside a label. */
function dotText(...lines: string[]): string {
  return `"${lines.map((line) => line.replace(/["\\]/g, '\\$&').replaceAll('&', '&amp;')).join('\\n')}"`;
}

function toDot(picture: Picture): string {
  let frames = 0;
  const box = ({ id, shape, lines, step, state }: Box) => {
    const [fill, line] = COLOURS[state ?? (step ? 'plain' : 'idle')];
    return `n${id} [label=${dotText(...lines)}, ${DOT_SHAPES[shape]}, fillcolor="${fill}", color="${line}"]`;
  };
  const inside = (frame: Frame): string[] => [
    ...frame.boxes.map(box),
    ...frame.frames.flatMap((inner) => [
      `subgraph cluster_${++frames} {`,
      ...indented([
        `graph [label=${dotText(inner.title)}, labeljust=l, fontsize=10, style=rounded, color="#b6bcc6"]`,
        ...inside(inner),
      ]),
      '}',
    ]),
  ];
  const arrows = picture.arrows.map(({ from, to, label, isDashed }) => {
    const attributes = [label && `label=${dotText(` ${label} `)}`, isDashed && 'style=dashed'].filter(Boolean);
    return `n${from.id} -> n${to.id}${attributes.length > 0 ? ` [${attributes.join(', ')}]` : ''}`;
  });
  const defaults = [
    `graph [label=${dotText(picture.title)}, labelloc=t, fontname=Helvetica, ranksep=0.35, pad=0.2]`,
    'node [fontname=Helvetica, fontsize=11, style=filled, margin="0.15,0.07"]',
    'edge [fontname=Helvetica, fontsize=9, color="#5b6472", arrowsize=0.7]',
  ];
  return ['digraph pipeline {', ...indented([...defaults, ...inside(picture), ...arrows]), '}', ''].join('\n');
}

const MERMAID_SHAPES: Record<Shape, [string, string]> = {
  box: ['[', ']'],
  round: ['(', ')'],
  diamond: ['{', '}'],
  hexagon: ['{{', '}}'],
};

/** Inside quotes Mermaid still reads HTML, Markdown, formulas, icons and directives, so their marks become codes. */
function mermaidText(...lines: string[]): string {
  const marks = /["#&<>`%$\\*~[\]]|:(?=\S)|^[-+=]|(?<=^\d+)[.)]|(?<![\p{L}\p{N}]_*)_|_(?!_*[\p{L}\p{N}])/gu;
  return `"${lines.map((line) => line.replace(marks, (mark) => `#${mark.charCodeAt(0)};`)).join('<br>') || ' '}"`;
}

function toMermaid(picture: Picture): string {
  let frames = 0;
  const box = ({ id, shape, lines, state }: Box) =>
    `n${id}${MERMAID_SHAPES[shape][0]}${mermaidText(...lines)}${MERMAID_SHAPES[shape][1]}${state ? `:::${state}` : ''}`;
  const inside = (frame: Frame): string[] => [
    ...frame.boxes.map(box),
    ...frame.frames.flatMap((inner) => [
      `subgraph f${++frames} [${mermaidText(inner.title)}]`,
      ...indented(inside(inner)),
      'end',
    ]),
  ];
  const arrows = picture.arrows.map(
    ({ from, to, label, isDashed }) =>
      `n${from.id} ${isDashed ? '-.->' : '-->'}${label ? `|${mermaidText(label)}|` : ''} n${to.id}`,
  );
  const states = new Set(boxesOf(picture).flatMap(({ state }) => state ?? []));
  const styles = [...states].map(
    (state) => `classDef ${state} fill:${COLOURS[state][0]},stroke:${COLOURS[state][1]},color:#000`,
  );
  return ['flowchart TD', ...indented([...inside(picture), ...arrows, ...styles]), ''].join('\n');
}

function indented(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`);
}
