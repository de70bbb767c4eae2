import type { RunSummary } from '../../client/inspect/runs.ts';
import type { PipelinesView } from '../views.ts';
import { pipelinePath } from './api.ts';
import { useResource, useTitle } from './hooks.ts';
import { Empty, Pending, Problem, RelativeTime, StateIcon } from './parts.tsx';

export const FILES_MS = 3000;
const LAST_RUNS = 8;

export function PipelinesPage() {
  const { data, error } = useResource<PipelinesView>('/api/pipelines', { every: FILES_MS });
  const { data: runs = [] } = useResource<RunSummary[]>('/api/runs?limit=200', { every: FILES_MS });
  useTitle('Pipelines');
  if (!data) return <Pending error={error} />;
  const { pipelines, broken } = data;

  return (
    <>
      <h1>Pipelines</h1>
      {broken.map(({ file, line, message }) => (
        <Problem key={file} fault={{ message: `${file}:${line}: ${message}` }} />
      ))}
      {pipelines.length === 0 && (
        <Empty title="No pipelines yet">
          Put a YAML or DOT file into <code>pipelines/</code>, or let <code>qanat init</code> make one.
        </Empty>
      )}
      <ul class="tiles">
        {pipelines.map(({ name, description, file, triggers }) => {
          const next = Math.min(...triggers.flatMap((trigger) => trigger.next));
          const last = runs.filter(({ pipeline }) => pipeline === name).slice(0, LAST_RUNS);
          return (
            <li key={name} class="card">
              <h2 class="clip">
                <a class="cover" href={pipelinePath(name)}>
                  {name}
                </a>
              </h2>
              <p class="text muted">{description || file}</p>
              <footer>
                <span class="recent">
                  {last.reverse().map(({ run_id, status }) => (
                    <StateIcon key={run_id} state={status} />
                  ))}
                </span>
                {next < Infinity && (
                  <span class="muted">
                    next <RelativeTime time={next} />
                  </span>
                )}
              </footer>
            </li>
          );
        })}
      </ul>
    </>
  );
}
