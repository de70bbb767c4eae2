import { dollars, duration } from '../../render/layout.ts';
import type { Picture } from '../../render/picture.ts';
import type { CostedRun, Launched, PipelinesView, PipelineView } from '../views.ts';
import { pipelinePath, post, RequestError, runPath, withQuery } from './api.ts';
import { Fields, typedFields } from './fields.tsx';
import { Graph } from './graph.tsx';
import { useAction, useResource, useTitle } from './hooks.ts';
import { navigate } from './navigation.ts';
import { Card, clockTime, Empty, msOf, Pending, Problem } from './parts.tsx';
import { FILES_MS } from './pipelines-page.tsx';
import { Plot } from './plot.tsx';

const RUNS_MS = 10_000;

export function PipelinePage({ name }: { name: string }) {
  const api = `/api${pipelinePath(name)}`;
  const { data, error } = useResource<PipelinesView>('/api/pipelines', { every: FILES_MS });
  const picture = useResource<Picture>(`${api}/picture`, { every: FILES_MS });
  useTitle(name);
  if (!data) return <Pending error={error} />;
  const pipeline = data.pipelines.find((each) => each.name === name);
  if (!pipeline)
    return (
      <Empty title="There is no such pipeline">
        It may have a mistake: see <a href="/pipelines">Pipelines</a>.
      </Empty>
    );
  const { description, file, triggers } = pipeline;

  return (
    <>
      <div class="heading">
        <div>
          <h1 class="text">{name}</h1>
          <p class="muted text">
            {description} <span class="mono">{file}</span>
          </p>
        </div>
      </div>
      <div class="columns">
        <div>
          <Card title="Start a run">
            <StartForm api={api} pipeline={pipeline} />
          </Card>
          <Card title="Recent runs" aside={<a href={withQuery('/', { pipeline: name })}>Show all</a>}>
            <History api={api} />
          </Card>
          {triggers.length > 0 && (
            <Card title="Triggers">
              {triggers.map(({ kind, on, enabled, next }, index) => (
                <div key={index} class="section">
                  <p class="text">
                    {kind} <code>{on}</code> {!enabled && <span class="tag">disabled</span>}
                  </p>
                  {next.length > 0 && <p class="muted">Next: {next.map(clockTime).join(' · ')}</p>}
                </div>
              ))}
            </Card>
          )}
        </div>
        <Card title="Graph">
          {picture.data && picture.error?.status !== 400 ? (
            <Graph picture={picture.data} />
          ) : (
            <Pending error={picture.error} />
          )}
        </Card>
      </div>
    </>
  );
}

function StartForm({ api, pipeline: { inputs = {} } }: { api: string; pipeline: PipelineView }) {
  const { isBusy, fault, act } = useAction();
  const start = async (form: FormData) => {
    const { run_id, error } = await post<Launched>(`${api}/start`, typedFields(form, inputs));
    if (error) throw new RequestError(400, error);
    navigate(runPath(run_id));
  };
  return (
    <form
      class="section"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        void act(() => start(form));
      }}
    >
      <Fields fields={inputs} />
      {Object.keys(inputs).length === 0 && <p class="muted">It declares no inputs.</p>}
      {fault && <Problem fault={fault} />}
      <div class="buttons">
        <button type="submit" class="primary" disabled={isBusy}>
          Start
        </button>
      </div>
    </form>
  );
}

function History({ api }: { api: string }) {
  const { data: runs, error } = useResource<CostedRun[]>(`${api}/runs`, { every: RUNS_MS });
  if (!runs) return <Pending error={error} />;
  if (runs.length === 0) return <p class="loading">It has not run yet. Start it above.</p>;
  return (
    <>
      <Plot title="Duration" runs={runs} measure={msOf} format={duration} />
      {runs.some(({ cost_usd }) => cost_usd) && (
        <Plot
          title="Cost"
          runs={runs.filter(({ cost_usd }) => typeof cost_usd === 'number')}
          measure={({ cost_usd }) => cost_usd as number}
          format={dollars}
        />
      )}
    </>
  );
}
