/** Where a run's time and money went. */
import { useMemo } from 'preact/hooks';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import { inRunOrder, pathsAround } from '../../common/step-paths.ts';
import { dollars, duration } from '../../render/layout.ts';
import type { RunView } from '../views.ts';
import { count, StateIcon } from './parts.tsx';
import { VirtualList } from './virtual-list.tsx';

const INDENT_PIXELS = 14;
const MAX_INDENTS = 6;

/** A node or a branch has a name in its path, and so has a step with a role, such as `collect`. */
export const nameInPath = (path: string): string | undefined => /\.([^.[]+)$/.exec(path)?.[1];

export const nameOf = ({ step, kind, label, named }: RunStep): string => (!named && nameInPath(step)) || label || kind;

export const stateOf = ({ step, state }: RunStep, { questions, waits }: RunView) =>
  [...questions, ...waits].some((each) => each.step === step) ? 'waiting' : state;

export function Timeline({ run, selected, linkTo }: { run: RunView; selected?: string; linkTo(step: string): string }) {
  const { steps, paths, start, span, hasCosts } = useMemo(() => {
    const steps = inRunOrder(run.steps);
    const start = Math.min(...steps.flatMap(({ started }) => started ?? []));
    const end = Math.max(...steps.map(({ started = start, duration_ms }) => started + duration_ms));
    const hasCosts = steps.some(({ usage }) => usage?.cost_usd);
    return { steps, paths: new Set(steps.map(({ step }) => step)), start, span: Math.max(1, end - start), hasCosts };
  }, [run]);
  const share = (ms: number) => `${(100 * ms) / span}%`;

  const row = (index: number) => {
    const record = steps[index] as RunStep;
    const { step, started = start, duration_ms, items, attempts, usage } = record;
    const state = stateOf(record, run);
    const depth = Math.min([...pathsAround(step)].filter((path) => paths.has(path)).length, MAX_INDENTS);
    return (
      <a key={step} class="row" href={linkTo(step)} aria-current={step === selected || undefined} title={step}>
        <span class="name" style={{ paddingLeft: `${depth * INDENT_PIXELS}px` }}>
          <StateIcon state={state} />
          <span class="clip">{nameOf(record)}</span>
          {items && (
            <span class="tag">
              {count(items.done)}
              {items.total !== undefined && `/${count(items.total)}`}
            </span>
          )}
          {run.dropped[step] && <span class="tag failed">{count(run.dropped[step])} failed</span>}
          {attempts > 1 && <span class="tag waiting">×{attempts}</span>}
          {record.reused && <span class="tag">reused</span>}
          {record.cached && <span class="tag">cached</span>}
        </span>
        <span class="track">
          <span class={state} style={{ left: share(started - start), width: share(duration_ms) }} />
        </span>
        <span class="number muted">{state === 'skipped' ? '' : duration(duration_ms)}</span>
        {hasCosts && <span class="number">{usage?.cost_usd ? dollars(usage.cost_usd) : ''}</span>}
      </a>
    );
  };
  return <VirtualList label="Steps" class="timeline" length={steps.length} rowHeight={32} rows={13} row={row} />;
}
