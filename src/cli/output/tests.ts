import { plural, shellWord } from '../../common/text.ts';
import { bold, dim, green, indent, lines, red, render, type Text } from '../../render/text.ts';
import type { Problem } from '../../testing/expectations.ts';
import type { TestResult } from '../../testing/run.ts';
import { faultText } from './fault.ts';

const MAX_DIFF_LINES = 200;
const MARGIN = '      ';

/** Every test under its file, with what went wrong, and the totals. */
export function testsText(results: TestResult[]): Text {
  const failed = results.filter(({ passed }) => !passed).length;
  const total = plural(results.length, 'test');
  const rows = results.map((result, at) =>
    lines(result.file !== results[at - 1]?.file && bold(result.file), resultText(result)),
  );
  return [lines(...rows, '', failed > 0 ? red(`${failed} of ${total} failed.`) : green(`${total} passed.`)), '\n'];
}

function resultText({ passed, name, file, line, run_id, problems }: TestResult): Text {
  if (passed) return ['  ', green('ok  '), name];
  return lines(
    ['  ', red(bold('FAIL ')), name, dim(` (${file}:${line})`)],
    ...problems.map(problemText),
    dim(`${MARGIN}To see its steps: qanat status ${shellWord(run_id)}`),
  );
}

function problemText({ message, diff, error }: Problem): Text {
  const changes = diff?.split('\n') ?? [];
  const paint = (line: string) => (line.startsWith('-') ? green : line.startsWith('+') ? red : dim)(MARGIN, line);
  return lines(
    indent(message, MARGIN),
    ...changes.slice(0, MAX_DIFF_LINES).map(paint),
    changes.length > MAX_DIFF_LINES && dim(`${MARGIN}… --json has the rest.`),
    error && indent(render(faultText(error)), MARGIN),
  );
}
