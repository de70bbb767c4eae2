import type { YAMLError } from 'yaml';
import type { Findings } from '../load/findings.ts';

const QUOTE = 'If the value is one piece of text or one expression, put quotes around the whole of it.';
const ADVICE: Partial<Record<YAMLError['code'], string>> = {
  BLOCK_AS_IMPLICIT_KEY: `Check the indentation. ${QUOTE}`,
  BAD_SCALAR_START: QUOTE,
  UNEXPECTED_TOKEN: QUOTE,
  BAD_DQ_ESCAPE: 'Inside double quotes, write a backslash twice.',
};

/** What comes along with pasted text and cannot be seen, or that the parser knows only by its consequences. */
const CAUSES: [RegExp, string][] = [
  [/(?<=^ *)\t/, 'This line is indented with a tab. Indent with spaces.'],
  [/(?<=^ *|[:-])[\u00a0\u3000]/, 'This is a no-break or full-width space. Replace it with a plain one.'],
  [/^```/, 'This is a Markdown code fence. Remove it.'],
  [/(?<=^ *)\/[/*]/, 'JSON has no comments, and in YAML a comment starts with #.'],
];

/** Reports the parser's error by its cause, if that is on the same line, or else in the parser's words. */
export function reportSyntax({ pos: [offset], message, code }: YAMLError, findings: Findings): void {
  const at = findings.source.position(offset);
  const { source: line = '' } = findings.source.excerpt({ ...at, column: 1 });
  for (const [pattern, cause] of CAUSES) {
    const index = line.search(pattern);
    if (index < 0) continue;
    findings.error({ ...at, column: index + 1 }, `This is not valid YAML. ${cause}`);
    return;
  }
  findings.error(at, `This is not valid YAML. ${message}. ${ADVICE[code] ?? ''}`.trimEnd());
}
