/** The items of a loop. Only the pages in view are read. */
import { useRef, useState } from 'preact/hooks';
import type { Item, ItemPage } from '../../client/inspect/items.ts';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import { dollars, duration } from '../../render/layout.ts';
import { withQuery } from './api.ts';
import { useResource } from './hooks.ts';
import { count, Pending, StateIcon } from './parts.tsx';
import { VirtualList } from './virtual-list.tsx';

const PAGE = 100;
const REFRESH_MS = 2000;
/** A page that is only scrolled past is not read. */
const SETTLE_MS = 80;

interface Props {
  api: string;
  loop: RunStep;
  /** `failed`, or else all. */
  filter: string | null;
  linkTo(step: string): string;
}

export function Items(props: Props) {
  const { loop, filter, linkTo } = props;
  const { done = 0, total = 0 } = loop.items ?? {};
  const failed = filter === 'failed';
  return (
    <section class="section" aria-label="Items">
      <header>
        <h3>
          Items{' '}
          <small>
            {count(done)}
            {total > 0 && ` of ${count(total)}`} done
          </small>
        </h3>
        <nav class="tabs" aria-label="Which items">
          <a href={`${linkTo(loop.step)}&items=all`} aria-current={!failed || undefined}>
            all
          </a>
          <a href={`${linkTo(loop.step)}&items=failed`} aria-current={failed || undefined}>
            failed
          </a>
        </nav>
      </header>
      {total > 0 && <progress max={total} value={done} />}
      <ItemList key={filter} {...props} failed={failed} />
    </section>
  );
}

function ItemList({ api, loop, failed, linkTo }: Props & { failed: boolean }) {
  const [[top, bottom], setPages] = useState([0, 0]);
  const timer = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  const known = useRef({ total: undefined as number | undefined, items: new Map<number, Item>() }).current;
  const reading = { every: loop.state === 'running' ? REFRESH_MS : undefined, version: loop.state };
  const pathOf = (page: number) => withQuery(`${api}/items`, { step: loop.step, from: page * PAGE, failed });
  const pages = [
    { page: top, ...useResource<ItemPage>(pathOf(top), reading) },
    { page: bottom, ...useResource<ItemPage>(bottom === top ? undefined : pathOf(bottom), reading) },
  ];
  for (const { page, data } of pages) {
    known.total = data?.total ?? known.total;
    for (const [at, item] of data?.items.entries() ?? []) known.items.set(failed ? page * PAGE + at : item.index, item);
  }
  if (known.total === undefined) return <Pending error={pages[0]?.error} />;
  if (known.total === 0) return <p class="muted">{failed ? 'No item has failed.' : 'It has no items.'}</p>;

  const row = (index: number) => {
    const item = known.items.get(index);
    if (!item) {
      const isRead = pages.some(({ page, data }) => data && page === Math.floor(index / PAGE));
      return (
        <div key={index} class="row muted">
          <span class="index">{failed || index}</span>
          {isRead ? (loop.state === 'running' ? 'not started' : 'no record') : '…'}
        </div>
      );
    }
    const { step, state, label, error, usage, duration_ms } = item;
    return (
      <a key={index} class="row" href={linkTo(step)}>
        <span class="index">{item.index}</span>
        <span class="name">
          <StateIcon state={state} />
          <span class="clip label">{label}</span>
          {item.cached && <span class="tag">cached</span>}
          {item.reused && <span class="tag">reused</span>}
          {error && <span class="clip muted">{error.message.split('\n')[0]}</span>}
        </span>
        {usage?.cost_usd ? <span class="number">{dollars(usage.cost_usd)}</span> : undefined}
        {duration_ms !== undefined && <span class="number muted">{duration(duration_ms)}</span>}
      </a>
    );
  };
  const onRange = (...range: number[]) => {
    clearTimeout(timer.current);
    timer.current = setTimeout(
      () => setPages(range.map((index) => Math.floor(index / PAGE)) as [number, number]),
      SETTLE_MS,
    );
  };
  return (
    <VirtualList
      label="List of items"
      class="items"
      length={known.total}
      rowHeight={32}
      rows={12}
      row={row}
      onRange={onRange}
    />
  );
}
