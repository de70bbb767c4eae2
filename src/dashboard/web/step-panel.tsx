/** One step's record. */
import { useEffect, useRef } from 'preact/hooks';
import type { ConversationEntry } from '../../client/inspect/conversation.ts';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import { pathsAround } from '../../common/step-paths.ts';
import { duration, spendText } from '../../render/layout.ts';
import { answeredText } from '../../render/sentences.ts';
import type { RunView } from '../views.ts';
import { runPath, withQuery } from './api.ts';
import { useResource } from './hooks.ts';
import { Items } from './items.tsx';
import { Log } from './log.tsx';
import { Badge, clockTime, Facts, Pending, Section } from './parts.tsx';
import { useRetry } from './run-actions.tsx';
import { nameOf, stateOf } from './timeline.tsx';
import { Value } from './value.tsx';

const REFRESH_MS = 2000;
const LOOPS: RunStep['kind'][] = ['for_each', 'fold', 'repeat'];
/** The kinds that write a log themselves. */
const WRITERS: RunStep['kind'][] = ['shell', 'tool', 'agent', 'node'];

interface Props {
  run: RunView;
  path: string;
  itemFilter: string | null;
  linkTo(step: string): string;
}

export function StepPanel({ run, path, itemFilter, linkTo }: Props) {
  const { run_id: id, ended_at } = run.summary;
  const api = `/api${runPath(id)}`;
  const brief = run.steps.find(({ step }) => step === path);
  const { data, error } = useResource<RunStep>(withQuery(`${api}/step`, { step: path }), {
    // The run's own view tells when the record has changed, but it has only the running steps of a loop.
    every: ({ state }) => (state === 'running' && !brief ? REFRESH_MS : undefined),
    version: JSON.stringify([brief?.state, brief?.attempts, brief?.usage, ended_at]),
  });
  const { retry, isBusy, problem } = useRetry(id);
  const panel = useRef<HTMLElement>(null);
  useEffect(() => {
    if (location.search !== '') panel.current?.querySelector('h2')?.focus();
  }, []);

  const step = (data || brief) && ({ ...data, ...brief } as RunStep);
  const parent = [...pathsAround(path)].find((around) => !/\.(nodes|branches|validators)$/.test(around));
  const hasDropped = Object.hasOwn(run.dropped, path);
  return (
    <section ref={panel} class="card step" aria-label="Step">
      <header>
        <h2 class="clip" tabIndex={-1}>
          {step ? nameOf(step) : path}
        </h2>
        {step && <Badge state={stateOf(step, run)} />}
        <nav class="tabs" aria-label="Around this step">
          {parent && <a href={linkTo(parent)}>Up</a>}
          <a href={`${runPath(id)}?overview`}>Overview</a>
        </nav>
      </header>
      {step && <StepFacts step={step} />}
      {step && LOOPS.includes(step.kind) && (
        <Items api={api} loop={step} filter={itemFilter ?? (hasDropped ? 'failed' : null)} linkTo={linkTo} />
      )}
      {data ? <StepValues step={data} linkTo={linkTo} /> : <Pending error={error} />}
      {step && WRITERS.includes(step.kind) && !(data?.conversation && step.state !== 'running') && (
        <Log api={api} step={path} follow={step.state === 'running'} showsEnd={step.state !== 'ok'} />
      )}
      {ended_at && !run.latest && (
        <footer>
          <button
            type="button"
            disabled={isBusy}
            onClick={() => confirm('Run this step and all that follows it again?') && retry({ from: path })}
          >
            Run again from here
          </button>
          {problem}
        </footer>
      )}
    </section>
  );
}

function StepFacts({ step }: { step: RunStep }) {
  const { kind, file, line, duration_ms, attempts, code, usage, reused, cached } = step;
  return (
    <Facts
      facts={{
        Step: <span class="mono">{step.step}</span>,
        Kind: kind,
        Source: file && (
          <span class="mono">
            {file}:{line}
          </span>
        ),
        Took: duration(duration_ms),
        Attempts: String(attempts),
        'Exit code': code || undefined,
        Usage: usage && spendText(usage),
        Result: reused ? 'reused from an earlier run' : cached && 'from the cache',
        'Not cached': step.not_cached,
      }}
    />
  );
}

function StepValues({ step, linkTo }: { step: RunStep } & Pick<Props, 'linkTo'>) {
  const { kind, error, answered, conversation, input, output, clipped, files } = step;
  const inner = error?.step !== step.step && error?.step;
  // A command's plain output is its log.
  const isInLog =
    kind === 'shell' && typeof output === 'string' && output === step.stdout && !/^(diff --git|---) /.test(output);
  return (
    <>
      {error && (
        <Section title="Error">
          {inner && (
            <p>
              In{' '}
              <a class="mono" href={linkTo(inner)}>
                {error.label ?? inner}
              </a>
            </p>
          )}
          <Value
            value={kind === 'shell' ? (error.message.split(/\nEnd of std(?:out|err):\n/)[0] as string) : error.message}
          />
        </Section>
      )}
      {answered && (
        <Section title="Answer">
          <p class="text">{answeredText(answered, clockTime(answered.at))}</p>
        </Section>
      )}
      {conversation ? (
        <Section title="Conversation">
          <Conversation entries={conversation} />
        </Section>
      ) : (
        input !== undefined &&
        input !== 'null' && (
          <Section title="Input">
            <Value value={input} />
          </Section>
        )
      )}
      {output !== undefined && !isInLog && output !== conversation?.at(-1)?.text && (
        <Section title={clipped ? 'Start of the output' : 'Output'}>
          <Value value={output} />
        </Section>
      )}
      {files && (
        <Section title="Files changed">
          <Value value={files.join('\n')} />
        </Section>
      )}
    </>
  );
}

function Conversation({ entries }: { entries: ConversationEntry[] }) {
  return (
    <ol class="conversation">
      {entries.map(({ role, name, text }, index) => (
        <li key={index} class={`from-${role}`}>
          <span class="kicker">
            {role} {name && <span class="mono">{name}</span>}
          </span>
          <Value value={text} />
        </li>
      ))}
    </ol>
  );
}
