/** The small parts that every view uses. */
import type { ComponentChildren } from 'preact';
import type { RunState, RunSummary } from '../../client/inspect/runs.ts';
import type { Fault } from '../../common/errors.ts';
import type { StepState } from '../../protocol/records.ts';
import type { RequestError } from './api.ts';

type State = RunState | StepState;
type Children = { children?: ComponentChildren };

/** Each state has a sign as well as a colour, for those who cannot tell the colours apart. */
const SIGNS: Record<State, string> = {
  ok: 'M4.5 8.3l2.4 2.4 4.6-5',
  error: 'M5.3 5.3l5.4 5.4m0-5.4l-5.4 5.4',
  failed: 'M5.3 5.3l5.4 5.4m0-5.4l-5.4 5.4',
  running: 'M8 4a4 4 0 1 0 4 4',
  waiting: 'M6.3 5v6m3.4-6v6',
  cancelled: 'M6 6h4v4H6z',
  skipped: 'M5 8h6',
};

export function StateIcon({ state }: { state: State }) {
  return (
    <svg class={`icon ${state}`} viewBox="0 0 16 16" role="img" aria-label={state}>
      <circle cx="8" cy="8" r="8" />
      <path d={SIGNS[state]} />
    </svg>
  );
}

export function Badge({ state }: { state: State }) {
  return <span class={`badge ${state}`}>{state}</span>;
}

export function Card({ title, aside, children }: Children & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Section({ title, children }: Children & { title: string }) {
  return (
    <section class="section" aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Empty({ title, children }: Children & { title: string }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Problem({ fault, children }: Children & { fault: Pick<Fault, 'message'> }) {
  return (
    <div class="notice failed" role="alert">
      <p class="text">{fault.message}</p>
      {children}
    </div>
  );
}

/** In place of something that has not been read yet, or cannot be. */
export function Pending({ error }: { error?: RequestError }) {
  return error && error.status !== 0 ? <Problem fault={error.fault} /> : <p class="loading">Loading…</p>;
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const DISTANCE = new Intl.RelativeTimeFormat('en', { style: 'short' });
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

export const clockTime = (time: string | number): string => CLOCK.format(new Date(time));

export function RelativeTime({ time }: { time: string | number }) {
  const date = new Date(time);
  const ms = date.getTime() - Date.now();
  const [unit, size] = UNITS.find(([, size]) => Math.abs(ms) >= size) ?? [];
  return (
    <time dateTime={date.toISOString()} title={clockTime(time)}>
      {unit && size ? DISTANCE.format(Math.round(ms / size), unit) : ms > 0 ? 'in a moment' : 'just now'}
    </time>
  );
}

export function msOf({ started_at, ended_at }: RunSummary): number {
  return (ended_at ? Date.parse(ended_at) : Date.now()) - Date.parse(started_at);
}

export const count = (number: number): string => number.toLocaleString('en');
