import type { ComponentChildren } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';

/** Browsers limit the height of an element. A longer list scrolls by more than a pixel for each pixel. */
const MAX_PIXELS = 15_000_000;
const SPARE_ROWS = 10;

interface Props {
  label: string;
  class: string;
  length: number;
  rowHeight: number;
  /** How many rows are in view at most. */
  rows: number;
  /** It starts at its end. At its end, it then stays there as rows are added. */
  showsEnd?: boolean;
  row(index: number): ComponentChildren;
  onRange?(first: number, last: number): void;
}

/** A list of any length, of which only the rows in view are drawn. */
export function VirtualList({ label, class: name, length, rowHeight, rows, showsEnd, row, onRange }: Props) {
  const box = useRef<HTMLElement>(null);
  const isAtEnd = useRef(showsEnd);
  const [scrolled, setScrolled] = useState(0);
  const [whole, view] = [length * rowHeight, rows * rowHeight];
  const height = Math.min(whole, MAX_PIXELS);
  const top = Math.min(scrolled, Math.max(0, height - view));
  const offset = whole > height ? (top * (whole - view)) / (height - view) : top;
  const first = Math.max(0, Math.floor(offset / rowHeight) - SPARE_ROWS);
  const end = Math.min(length, first + rows + 2 * SPARE_ROWS + 1);

  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: height });
  }, [height]);
  useEffect(() => onRange?.(first, end - 1), [first, end]);

  return (
    <section
      ref={box}
      class={`virtual ${name}`}
      aria-label={label}
      style={{ maxHeight: `${view}px`, '--row': `${rowHeight}px` }}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        isAtEnd.current = showsEnd && scrollTop + clientHeight >= scrollHeight - rowHeight;
        setScrolled(scrollTop);
      }}
    >
      <div style={{ height: `${height}px` }}>
        <div style={{ transform: `translateY(${top - offset + first * rowHeight}px)` }}>
          {Array.from({ length: end - first }, (_, at) => row(first + at))}
        </div>
      </div>
    </section>
  );
}
