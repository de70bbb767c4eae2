import type { CostedRun } from '../views.ts';
import { runPath } from './api.ts';
import { clockTime } from './parts.tsx';

interface Props {
  title: string;
  /** The latest first. */
  runs: CostedRun[];
  measure(run: CostedRun): number;
  format(value: number): string;
}

/** One bar for each run, the latest on the right. */
export function Plot({ title, runs, measure, format }: Props) {
  const values = runs.map(measure).sort((a, b) => a - b);
  const [median = 0, most = 0] = [values[Math.floor(values.length / 2)], values.at(-1)];
  return (
    <figure class="plot">
      <figcaption>
        <h3>{title}</h3>
        <span class="muted">
          median {format(median)}, most {format(most)}
        </span>
      </figcaption>
      <div>
        {runs.toReversed().map((run) => {
          const text = `${format(measure(run))}, ${run.status}, ${clockTime(run.started_at)}`;
          return (
            <a key={run.run_id} href={runPath(run.run_id)} title={text} aria-label={text}>
              <span class={run.status} style={{ height: `${(100 * measure(run)) / (most || 1)}%` }} />
            </a>
          );
        })}
      </div>
    </figure>
  );
}
