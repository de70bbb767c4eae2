import { useEffect, useMemo, useState } from 'preact/hooks';
import type { LogLine } from '../../client/inspect/log-lines.ts';
import { plural } from '../../common/text.ts';
import { send, withQuery } from './api.ts';
import { RETRY_MS, rest } from './hooks.ts';
import { nameInPath } from './timeline.tsx';
import { Coloured } from './value.tsx';
import { VirtualList } from './virtual-list.tsx';

/** Beyond this the oldest lines are let go, or the browser would run out of memory. */
const MAX_LINES = 2_000_000;

interface Lines {
  lines: LogLine[];
  /** How many lines came before those that are kept. */
  before: number;
  isWhole?: boolean;
}

/** The lines of a log as they come. After a lost connection it reads the log again. */
function useLog(path: string): Lines {
  const [log, setLog] = useState<Lines>({ lines: [], before: 0 });
  useEffect(() => {
    let stop = new AbortController();
    let [isWhole, isClosed] = [false, false];
    const read = async () => {
      stop = new AbortController();
      const { body } = await send(path, { signal: stop.signal });
      const reader = (body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
      const lines: LogLine[] = [];
      let [before, unfinished] = [0, ''];
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        const texts = (unfinished + chunk.value).split('\n');
        unfinished = texts.pop() as string;
        for (const line of texts.map((text): LogLine | null => JSON.parse(text))) {
          if (line) lines.push(line);
          else isWhole = true;
        }
        if (lines.length > MAX_LINES) before += lines.splice(0, MAX_LINES / 4).length;
        setLog({ lines, before, isWhole });
      }
    };
    void (async () => {
      while (!isWhole && !isClosed) {
        await read().catch(() => {});
        await rest(RETRY_MS);
      }
    })();
    // A browser has only a few connections to a server, and each open log holds one.
    const leave = () => document.hidden && stop.abort();
    document.addEventListener('visibilitychange', leave);
    return () => {
      isClosed = true;
      stop.abort();
      document.removeEventListener('visibilitychange', leave);
    };
  }, [path]);
  return log;
}

/** The log of a run, or of one step and the steps inside it. */
export function Log({
  api,
  step,
  follow,
  showsEnd,
}: {
  api: string;
  step?: string;
  follow: boolean;
  showsEnd: boolean;
}) {
  const log = useLog(withQuery(`${api}/logs`, { step, follow }));
  const [wanted, setWanted] = useState('');
  const lines = useMemo(
    () => (wanted ? log.lines.filter(({ text }) => text.toLowerCase().includes(wanted)) : log.lines),
    [log, wanted],
  );

  const row = (index: number) => {
    const { step: path, label, stream, text } = lines[index] as LogLine;
    return (
      <div key={index} class={`row ${stream}`}>
        {path !== step && (
          <span class="source clip" title={path}>
            {label ?? nameInPath(path) ?? path}
          </span>
        )}
        {/* A progress bar draws its line again after each carriage return. */}
        <span>
          <Coloured text={text.slice(text.lastIndexOf('\r') + 1)} />
        </span>
      </div>
    );
  };

  return (
    <section class="section" aria-label="Log">
      <header>
        <h3>
          Log{' '}
          <small>
            {plural(lines.length, 'line')}
            {log.before > 0 && `, without the first ${plural(log.before, 'line')}`}
          </small>
        </h3>
        {log.lines.length > 0 && (
          <input
            type="search"
            aria-label="Filter the log"
            placeholder="Filter"
            onInput={({ currentTarget }) => setWanted(currentTarget.value.toLowerCase())}
          />
        )}
      </header>
      {lines.length > 0 ? (
        <VirtualList
          label="Lines"
          class="log"
          length={lines.length}
          rowHeight={20}
          rows={22}
          showsEnd={showsEnd}
          row={row}
        />
      ) : (
        <p class="muted">
          {wanted ? 'No line matches.' : log.isWhole ? 'Nothing was written.' : 'Nothing has been written yet.'}
        </p>
      )}
    </section>
  );
}
