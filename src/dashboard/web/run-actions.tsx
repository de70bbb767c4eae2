/** Cancelling and retrying. */
import { useState } from 'preact/hooks';
import type { RetryChanges } from '../../client/retry.ts';
import type { Fault } from '../../common/errors.ts';
import type { Launched, RunView } from '../views.ts';
import { post, runPath } from './api.ts';
import { useAction } from './hooks.ts';
import { navigate } from './navigation.ts';
import { Problem } from './parts.tsx';

/** It goes to the new run. One that was refused has nothing to show but its error, so the page stays. */
export function useRetry(id: string) {
  const { act, isBusy, fault } = useAction();
  const [refused, setRefused] = useState<Launched>();
  const retry = (changes: RetryChanges = {}) =>
    act(async () => {
      const launched = await post<Launched>(`/api${runPath(id)}/retry`, changes);
      if (launched.error) setRefused(launched);
      else navigate(runPath(launched.run_id));
    });
  const problem = fault ? (
    <Problem fault={fault} />
  ) : (
    refused?.error && <Failure id={refused.run_id} fault={refused.error} />
  );
  return { retry, isBusy, problem };
}

export function RunActions({ run, onChange }: { run: RunView; onChange(): void }) {
  const { run_id: id, status, ended_at, dropped, sampled } = run.summary;
  const { retry, isBusy, problem } = useRetry(id);
  const { act, fault } = useAction();
  const [stage, setStage] = useState<'asking' | 'cancelling'>();
  const cancel = (now: boolean) =>
    act(async () => {
      await post(`/api${runPath(id)}/cancel`, { now });
      setStage('cancelling');
      onChange();
    });
  const canRetry = ended_at && !run.latest && (status !== 'ok' || dropped || sampled);

  return (
    <>
      <div class="buttons">
        {run.temporalUrl && (
          <a class="button" href={run.temporalUrl} target="_blank" rel="noreferrer">
            Open in Temporal
          </a>
        )}
        {canRetry && (
          <button type="button" class="primary" disabled={isBusy} onClick={() => retry()}>
            Retry
          </button>
        )}
        {!ended_at && (
          <button type="button" class="danger" onClick={() => setStage('asking')}>
            Cancel
          </button>
        )}
      </div>
      {!ended_at && stage && (
        <div class="notice waiting">
          <p>
            {stage === 'asking'
              ? 'Cancel this run? The steps that are running can finish first, or be stopped now.'
              : 'The run ends when its running steps and its clean-up have finished.'}
          </p>
          <div class="buttons">
            {stage === 'asking' && (
              <button type="button" onClick={() => cancel(false)}>
                Let them finish
              </button>
            )}
            <button type="button" class="danger" onClick={() => cancel(true)}>
              Stop now
            </button>
            {stage === 'asking' && (
              <button type="button" onClick={() => setStage(undefined)}>
                Keep running
              </button>
            )}
          </div>
        </div>
      )}
      {fault && <Problem fault={fault} />}
      {problem}
    </>
  );
}

/** Why a run failed. With `href`, the step's own view has the rest of the message. */
export function Failure({ id, fault, href }: { id: string; fault: Fault; href?: string }) {
  const { retry, isBusy, problem } = useRetry(id);
  const { kind, message, step, label, file, line, stale } = fault;
  if (stale === undefined) {
    return (
      <div class="notice failed" role="alert">
        <p class="text">
          <strong>{href ? <a href={href}>{label ?? step}</a> : (label ?? step ?? 'The run')} failed</strong>
          <span class="tag failed">{kind}</span>
          {file && (
            <span class="muted mono">
              {' '}
              {file}:{line}
            </span>
          )}
        </p>
        <p class="text">{href ? message.split('\n')[0] : message}</p>
      </div>
    );
  }
  return (
    <>
      <div class="notice waiting" role="alert">
        <p class="text">{message.split('\n')[0]}</p>
        <div class="buttons">
          <button type="button" disabled={isBusy} onClick={() => retry({ from: stale.from })}>
            Run {stale.from} and what follows again
          </button>
          <button type="button" disabled={isBusy} onClick={() => retry({ keep: [stale.keep] })}>
            {stale.keep === 'all' ? 'Keep all old results' : 'Keep the old result'}
          </button>
        </div>
      </div>
      {problem}
    </>
  );
}
