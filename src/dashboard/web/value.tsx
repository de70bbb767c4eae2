/** Users' and models' text. It is only ever put into text nodes. */
import Anser from 'anser';
import { useState } from 'preact/hooks';
import { isMap, type Json } from '../../common/json.ts';
import { count } from './parts.tsx';

const FIRST_CHARS = 50_000;
const DIFF = /^(diff --git |--- .*\n\+\+\+ )/;
const DIFF_LINES: [RegExp, string][] = [
  [/^(diff |index |--- (a\/|\/dev\/null)|\+\+\+ (b\/|\/dev\/null))/, 'file'],
  [/^@@/, 'hunk'],
  [/^\+/, 'added'],
  [/^-/, 'removed'],
];

export function Value({ value }: { value: Json }) {
  if (isMap(value) && typeof value.diff === 'string' && DIFF.test(value.diff)) {
    const { diff, ...rest } = value;
    return (
      <>
        <Text text={JSON.stringify(rest, null, 2)} />
        <Text text={diff} />
      </>
    );
  }
  return <Text text={typeof value === 'string' ? value : JSON.stringify(value, null, 2)} />;
}

function Text({ text }: { text: string }) {
  const [length, setLength] = useState(FIRST_CHARS);
  const start = text.slice(0, length).trimEnd();
  return (
    <>
      {DIFF.test(text) ? (
        <pre class="diff">
          {start.split('\n').map((line, index) => (
            <span key={index} class={DIFF_LINES.find(([pattern]) => pattern.test(line))?.[1]}>
              {line}
              {'\n'}
            </span>
          ))}
        </pre>
      ) : (
        <pre>{start === '' ? <span class="muted">(empty)</span> : <Coloured text={start} />}</pre>
      )}
      {text.length > length && (
        <button type="button" onClick={() => setLength(4 * length)}>
          Show more ({count(text.length - length)} characters left)
        </button>
      )}
    </>
  );
}

/** A terminal's colour codes become colours. The 16 named ones follow the page's theme. */
export function Coloured({ text }: { text: string }) {
  if (!text.includes('\x1b')) return <>{text}</>;
  const [named, exact] = [true, false].map((use_classes) =>
    Anser.ansiToJson(text, { use_classes, remove_empty: true }),
  );
  return (
    <>
      {named?.map(({ content, fg, decorations }, index) => {
        const name = /^ansi-(?:bright-)?(red|green|yellow|blue|magenta|cyan|black|white)$/.exec(fg)?.[1];
        const color = fg && !name ? `rgb(${exact?.[index]?.fg})` : undefined;
        const classes = [name, ...decorations].map((each) => each && `ansi-${each}`);
        return (
          <span key={index} class={classes.join(' ')} style={{ color }}>
            {content}
          </span>
        );
      })}
    </>
  );
}
