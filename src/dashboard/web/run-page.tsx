import { useMemo } from 'preact/hooks';
import { patternOf } from '../../common/step-paths.ts';
import { dollars, duration } from '../../render/layout.ts';
import { paint } from '../../render/paint.ts';
import { waitText } from '../../render/sentences.ts';
import type { DefinitionView, RunView } from '../views.ts';
import { runPath, withQuery } from './api.ts';
import { Graph } from './graph.tsx';
import { LIVE_MS, useNow, useResource, useTitle } from './hooks.ts';
import { Log } from './log.tsx';
import { Badge, Card, clockTime, count, Facts, msOf, Pending, Section } from './parts.tsx';
import { QuestionForm } from './question.tsx';
import { Failure, RunActions } from './run-actions.tsx';
import { StepPanel } from './step-panel.tsx';
import { Timeline } from './timeline.tsx';
import { Value } from './value.tsx';

const MAX_WAITS = 5;
/** To read the log of a larger loop would slow the worker down, so it is read only on request. */
const MANY_ITEMS = 200;

export function RunPage({ id, query }: { id: string; query: URLSearchParams }) {
  const api = `/api${runPath(id)}`;
  const every = ({ summary }: RunView) => (summary.ended_at ? undefined : LIVE_MS);
  const { data: run, error, reload } = useResource<RunView>(api, { every });
  const { data: definition } = useResource<DefinitionView>(run?.steps.length ? `${api}/definition` : undefined);
  const picture = useMemo(
    () => definition && run && paint(structuredClone(definition.picture), run.steps),
    [definition, run],
  );
  useTitle(id);
  if (!run) return <Pending error={error} />;

  const { summary, steps, questions, retrying } = run;
  // A failed run opens on the step that failed.
  const failed = steps.length > 0 ? run.error?.step : undefined;
  const selected = query.has('overview') ? undefined : (query.get('step') ?? failed);
  const linkTo = (step: string) => withQuery(runPath(id), { step });
  const isOpen = summary.ended_at === undefined;
  const isLarge = steps.some(({ items }) => (items?.total ?? 0) > MANY_ITEMS);
  const linkOfBox = (pattern: string) => {
    const own = steps.filter(({ step }) => patternOf(step) === pattern);
    // A node that was visited several times opens on its last visit, and an item on its loop.
    const path = own.length === 1 || !pattern.includes('.do[*]') ? own.at(-1)?.step : pattern.split('.do[*]')[0];
    return path && steps.some(({ step }) => step === path) ? linkTo(path) : undefined;
  };

  return (
    <>
      <div class="heading">
        <div>
          <h1>
            <span class="text">{summary.pipeline ?? id}</span> <Badge state={summary.status} />
          </h1>
          <p class="muted mono text">{id}</p>
        </div>
        <RunActions run={run} onChange={reload} />
      </div>
      <RunFacts run={run} />
      {error?.status === 400 && <Pending error={error} />}
      {isOpen && !run.spend && (
        <p class="notice waiting">
          No worker answers for this run. It goes on when one does: <code>qanat worker</code>.
        </p>
      )}
      {retrying.map(({ what, failures, message }) => (
        <p key={what} class="notice waiting text">
          {what} has failed {count(failures)} times, and is tried again: {message}
        </p>
      ))}
      {run.waits.slice(0, MAX_WAITS).map((wait) => (
        <p key={wait.step} class="notice running text">
          {wait.step ? <a href={linkTo(wait.step)}>{wait.step}</a> : 'The run'} {waitText(wait, clockTime)}.
        </p>
      ))}
      {run.failedUndos?.map((fault) => (
        <Failure key={fault.step} id={id} fault={fault} href={fault.step && linkTo(fault.step)} />
      ))}
      {run.latest && (
        <p class="notice running">
          It was retried. The latest run is <a href={runPath(run.latest)}>{run.latest}</a>.
        </p>
      )}
      {run.error && <Failure id={id} fault={run.error} href={failed && linkTo(failed)} />}
      {questions.map((question) => (
        <QuestionForm key={question.step} question={question} path={`${api}/answer`} onAnswered={reload} />
      ))}
      {steps.length > 0 && (
        <div class={`columns ${selected ? 'has-step' : ''}`}>
          <div>
            <Card title="Timeline">
              <Timeline run={run} selected={selected} linkTo={linkTo} />
            </Card>
            <Card title="Graph">
              {picture ? <Graph picture={picture} selected={selected} linkOf={linkOfBox} /> : <Pending />}
            </Card>
          </div>
          {selected ? (
            <StepPanel key={selected} run={run} path={selected} itemFilter={query.get('items')} linkTo={linkTo} />
          ) : (
            <Card title="Overview">
              {run.output !== undefined && (
                <Section title="Result">
                  <Value value={run.output} />
                </Section>
              )}
              {definition && JSON.stringify(definition.input) !== '{}' && (
                <Section title="Input">
                  <Value value={definition.input} />
                </Section>
              )}
              {isLarge && !query.has('log') ? (
                <Section title="Log">
                  <p>
                    <a href={`${runPath(id)}?overview&log`}>Show the log of all items</a>
                  </p>
                </Section>
              ) : (
                <Log api={api} follow={isOpen} showsEnd={isOpen} />
              )}
            </Card>
          )}
        </div>
      )}
    </>
  );
}

function RunFacts({ run: { summary, spend } }: { run: RunView }) {
  useNow(summary.ended_at === undefined);
  const hasSpent = spend && spend.input_tokens + spend.output_tokens > 0;
  return (
    <Facts
      facts={{
        Started: clockTime(summary.started_at),
        Took: duration(msOf(summary)),
        Cost: hasSpent && (spend.cost_usd === null ? 'price unknown' : dollars(spend.cost_usd)),
        Tokens: hasSpent && `${count(spend.input_tokens)} in, ${count(spend.output_tokens)} out`,
        Dropped: summary.dropped && count(summary.dropped),
      }}
    />
  );
}
