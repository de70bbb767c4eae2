import { useRef, useState } from 'preact/hooks';
import type { RunState, RunSummary } from '../../client/inspect/runs.ts';
import { duration } from '../../render/layout.ts';
import { waitText } from '../../render/sentences.ts';
import type { FailureView, PipelinesView } from '../views.ts';
import { post, runPath, withQuery } from './api.ts';
import { LIVE_MS, useAction, useNow, useResource, useTitle } from './hooks.ts';
import { navigate } from './navigation.ts';
import { Badge, Card, clockTime, count, Empty, msOf, Pending, Problem, RelativeTime, StateIcon } from './parts.tsx';

const PAGE = 50;
const FEW = 5;
const INBOX_MS = 10_000;
const STATES: RunState[] = ['running', 'waiting', 'ok', 'error', 'cancelled'];

export function RunsPage({ query }: { query: URLSearchParams }) {
  const [status, pipeline] = [query.get('status') ?? '', query.get('pipeline') ?? ''];
  const [limit, setLimit] = useState(PAGE);
  const { data, error } = useResource<RunSummary[]>(withQuery('/api/runs', { status, pipeline, limit }), {
    every: LIVE_MS,
  });
  // The rows stay while more of them are read, so that the page keeps its place.
  const shown = useRef(data);
  shown.current = data ?? shown.current;
  const runs = shown.current;
  const { data: project } = useResource<PipelinesView>('/api/pipelines');
  const names = new Set([
    pipeline,
    ...(project?.pipelines ?? []).map(({ name }) => name),
    ...(runs ?? []).map((run) => run.pipeline),
  ]);
  useTitle('Runs');

  const list = () => {
    if (!runs || (error && !data)) return <Pending error={error} />;
    if (runs.length > 0) return <RunTable runs={runs} />;
    return status || pipeline ? (
      <Empty title="No run matches">
        <a href="/">Show all runs</a>
      </Empty>
    ) : (
      <Empty title="No runs yet">
        Start one from <a href="/pipelines">Pipelines</a>, or with <code>qanat run NAME</code>. It shows here at once.
      </Empty>
    );
  };

  return (
    <>
      <h1>Runs</h1>
      <Attention />
      <section class="card" aria-label="Recent runs">
        <header>
          <nav class="tabs" aria-label="Status">
            {['', ...STATES].map((each) => (
              <a
                key={each}
                href={withQuery('/', { status: each, pipeline })}
                aria-current={each === status || undefined}
              >
                {each || 'all'}
              </a>
            ))}
          </nav>
          <select
            aria-label="Pipeline"
            value={pipeline}
            onChange={({ currentTarget }) => navigate(withQuery('/', { status, pipeline: currentTarget.value }))}
          >
            <option value="">All pipelines</option>
            {[...names].sort().map(
              (name) =>
                name && (
                  <option key={name} value={name}>
                    {name}
                  </option>
                ),
            )}
          </select>
        </header>
        {list()}
        {runs?.length === limit && (
          <footer>
            <button type="button" onClick={() => setLimit(2 * limit)}>
              Show older runs
            </button>
          </footer>
        )}
      </section>
    </>
  );
}

function RunTable({ runs }: { runs: RunSummary[] }) {
  useNow(true);
  return (
    <table class="runs">
      <thead>
        <tr>
          <th>Status</th>
          <th>Run</th>
          <th class="wide">Pipeline</th>
          <th class="wide">Started</th>
          <th class="number">Took</th>
        </tr>
      </thead>
      <tbody>
        {runs.map((run) => (
          <tr key={run.run_id}>
            <td>
              <Badge state={run.status} />
            </td>
            <td class="clip">
              <a class="cover" href={runPath(run.run_id)}>
                {run.run_id}
              </a>
              {run.dropped && <span class="tag waiting">{count(run.dropped)} dropped</span>}
              {run.waits?.[0] && <span class="tag">{waitText(run.waits[0], clockTime)}</span>}
              {run.sampled && <span class="tag">sample</span>}
            </td>
            <td class="wide clip">{run.pipeline}</td>
            <td class="wide muted">
              <RelativeTime time={run.started_at} />
            </td>
            <td class="number muted">{duration(msOf(run))}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** Open questions, and the failures that wait in the inbox. */
function Attention() {
  const { data: waiting = [] } = useResource<RunSummary[]>('/api/runs?status=waiting&limit=1000', { every: LIVE_MS });
  // To read the inbox takes long if it is full. So that is done seldom, and whenever another run has failed.
  const { data: lastFailed } = useResource<RunSummary[]>('/api/runs?status=error&limit=1', { every: LIVE_MS });
  const { data: failures = [], reload } = useResource<FailureView[]>(lastFailed && '/api/failures', {
    every: INBOX_MS,
    version: lastFailed?.[0]?.run_id,
  });
  const [isWhole, setWhole] = useState(false);
  const { fault, act } = useAction();
  const total = waiting.length + failures.length;
  if (total === 0) return null;
  const some = <T,>(all: T[]) => (isWhole ? all : all.slice(0, FEW));

  return (
    <Card title="Needs you" aside={<span class="muted">{count(total)}</span>}>
      <ul class="attention">
        {some(waiting).map(({ run_id, questions }) => (
          <li key={run_id}>
            <StateIcon state="waiting" />
            <div>
              <p class="clip">{questions?.[0]?.prompt}</p>
              <p class="clip muted">{run_id}</p>
            </div>
            <a class="button primary cover" href={runPath(run_id)}>
              Answer
            </a>
          </li>
        ))}
        {some(failures).map(({ run_id, error }) => (
          <li key={run_id}>
            <StateIcon state="error" />
            <div>
              <p class="clip">
                <a class="cover" href={runPath(run_id)}>
                  {error.label && `${error.label}: `}
                  {error.message.split('\n')[0]}
                </a>
              </p>
              <p class="clip muted">{run_id}</p>
            </div>
            <button type="button" onClick={() => act(() => post(`/api${runPath(run_id)}/acknowledge`).then(reload))}>
              Acknowledge
            </button>
          </li>
        ))}
      </ul>
      {fault && <Problem fault={fault} />}
      {some(waiting).length + some(failures).length < total && (
        <footer>
          <button type="button" onClick={() => setWhole(true)}>
            Show all
          </button>
        </footer>
      )}
    </Card>
  );
}
