import { useMemo } from 'preact/hooks';
import { type Box, boxesOf, type Picture } from '../../render/picture.ts';
import { type Area, type Layout, LINE_PIXELS, layOut, sizeOf } from './graph-layout.ts';

/** To place more boxes would hold the page up for seconds. */
const MAX_BOXES = 400;
/** A picture shrinks to fit, but only as far as it can still be read. Then it scrolls. */
const MIN_SCALE = 0.7;

interface Props {
  picture: Picture;
  selected?: string;
  linkOf?(path: string): string | undefined;
}

export function Graph({ picture, selected, linkOf }: Props) {
  const boxes = boxesOf(picture);
  const isTooLarge = boxes.length > MAX_BOXES;
  const layout = useMemo(
    () => (isTooLarge ? undefined : layOut(picture)),
    [isTooLarge || JSON.stringify(boxes.map(sizeOf))],
  );
  if (!layout)
    return (
      <p class="loading">
        It has too many steps to draw here. <code>qanat graph</code> writes the picture to a file.
      </p>
    );
  const { width, height } = layout;

  return (
    <div class="graph">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        style={{ maxWidth: `${width}px`, minWidth: `${MIN_SCALE * width}px` }}
        aria-label={`The steps of ${picture.title}`}
      >
        <marker id="head" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto">
          <path d="M0 0l8 4-8 4z" />
        </marker>
        {layout.frames.map((frame, index) => (
          <g key={index} class="frame">
            <rect {...cornerOf(frame)} rx="10" />
          </g>
        ))}
        {picture.arrows.map(({ label, isDashed }, index) => {
          const { points, x, y } = layout.arrows[index] as Layout['arrows'][0];
          return (
            <g key={index} class={isDashed ? 'arrow dashed' : 'arrow'}>
              <path d={curve(points)} marker-end="url(#head)" />
              {label && (
                <text x={x} y={y}>
                  {label}
                </text>
              )}
            </g>
          );
        })}
        {layout.frames.map((frame, index) => (
          <text key={index} class="caption" x={cornerOf(frame).x + 6} y={cornerOf(frame).y - 7}>
            {frame.title}
          </text>
        ))}
        {boxes.map((box) => (
          <a
            key={box.id}
            href={box.step && linkOf?.(box.step.path)}
            aria-current={(selected && box.step?.path === selected) || undefined}
          >
            <BoxShape box={box} area={layout.boxes.get(box.id) as Area} />
          </a>
        ))}
      </svg>
    </div>
  );
}

function BoxShape({ box: { shape, lines, state }, area }: { box: Box; area: Area }) {
  const { x, y, width, height } = cornerOf(area);
  const [point, top] = [10, area.y - ((lines.length - 1) * LINE_PIXELS) / 2];
  return (
    <g class={`box ${state ?? ''}`}>
      {shape === 'box' || shape === 'round' ? (
        <rect {...cornerOf(area)} rx={shape === 'round' ? 16 : 6} />
      ) : (
        <path
          d={`M${x} ${area.y}L${x + point} ${y}h${width - 2 * point}L${x + width} ${area.y}l${-point} ${height / 2}H${x + point}z`}
        />
      )}
      {lines.map((line, index) => (
        <text key={index} x={area.x} y={top + index * LINE_PIXELS}>
          {line}
        </text>
      ))}
    </g>
  );
}

const cornerOf = ({ x, y, width, height }: Area) => ({ x: x - width / 2, y: y - height / 2, width, height });

/** A line through the first and the last point, which rounds the corners at the others. */
function curve(points: Layout['arrows'][0]['points']): string {
  const parts = points.map(({ x, y }, index) => {
    const next = points[index + 1];
    if (index === 0 || !next) return `${index === 0 ? 'M' : 'L'}${x} ${y}`;
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
  return parts.join('');
}
