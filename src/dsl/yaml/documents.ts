import { Composer, type CST, Lexer, Parser, type YAMLError } from 'yaml';
import type { Json } from '../../common/json.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { parseJson } from '../../common/parse-json.ts';
import { Findings, refuseErrors } from '../load/findings.ts';
import { Source } from '../load/source.ts';
import { isBlank, isTag, TAGS, type YamlNode } from './node.ts';
import { byteLength, Resolver, TOO_DEEP, Unreadable } from './resolver.ts';

const OPTIONS = {
  schema: 'core',
  resolveKnownTags: false,
  intAsBigInt: true,
  customTags: TAGS.map((tag) => ({ tag, resolve: (text: string) => text })),
  // The package compares each key with every other. The resolver finds repeats in linear time.
  uniqueKeys: false,
};

/**
 * The documents of a YAML text that are not empty. Mistakes go to `findings`; after one that makes the structure
 * unclear, the result is undefined.
 */
export function readDocuments(findings: Findings, maxBytes: number): YamlNode[] | undefined {
  const { text } = findings.source;
  try {
    const bytes = byteLength(text);
    if (bytes > maxBytes) throw new Unreadable(0, `The file is over the size limit of ${formatBytes(maxBytes)}.`);
    if (text.includes('\0'))
      throw new Unreadable(
        text.indexOf('\0'),
        'YAML cannot hold a NUL character. If this is UTF-16, save it as UTF-8.',
      );
    const documents = [...new Composer(OPTIONS).compose(tokensOf(text))];

    // Later syntax errors in a document are usually caused by the first.
    const errors = documents.flatMap((document) => document.errors.slice(0, 1));
    for (const error of errors) reportSyntax(error, findings);
    if (errors.length > 0) return undefined;

    for (const { code, pos } of documents.flatMap((document) => document.warnings))
      if (code === 'TAG_RESOLVE_FAILED') reportTag(text.slice(...pos), pos[0], findings);
    const resolver = new Resolver(findings, bytes, maxBytes);
    return documents.map(({ contents }) => resolver.resolve(contents)).filter((node) => !isBlank(node));
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    findings.error(error.offset, error.message);
    return undefined;
  }
}

/** Stops at nesting that would overflow the stack, before anything recurses into it. */
function* tokensOf(text: string): Iterable<CST.Token> {
  const parser = new Parser();
  for (const lexeme of new Lexer().lex(text)) {
    yield* parser.next(lexeme);
    if (parser.stack.length > LIMITS.valueDepth + 2) throw new Unreadable(parser.offset, TOO_DEEP);
  }
  yield* parser.end();
}

function reportTag(tag: string, offset: number, findings: Findings): void {
  if (isTag(tag)) findings.error(offset, `${tag} takes text. Put quotes around what follows it.`);
  else findings.error(offset, `Unknown tag ${tag}. The tags are ${TAGS.join(', ')}.`, [tag, TAGS]);
}

const QUOTE = 'If the value is one piece of text or one expression, put quotes around the whole of it.';
const ADVICE: Partial<Record<YAMLError['code'], string>> = {
  BLOCK_AS_IMPLICIT_KEY: `Check the indentation. ${QUOTE}`,
  BAD_SCALAR_START: QUOTE,
  UNEXPECTED_TOKEN: QUOTE,
  BAD_DQ_ESCAPE: 'Inside double quotes, write a backslash twice.',
};

/** Common causes, mostly from pasted text, that the parser's own message does not name. */
const CAUSES: [RegExp, string][] = [
  [/(?<=^ *)\t/, 'This line is indented with a tab. Indent with spaces.'],
  [/(?<=^ *|[:-])[\u00a0\u3000]/, 'This is a no-break or full-width space. Replace it with a plain one.'],
  [/^```/, 'This is a Markdown code fence. Remove it.'],
  [/(?<=^ *)\/[/*]/, 'JSON has no comments, and in YAML a comment starts with #.'],
];

/** Reports the parser's error by its cause, if that is on the same line, or else in the parser's words. */
function reportSyntax({ pos: [offset], message, code }: YAMLError, findings: Findings): void {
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

/** Reads data in JSON or YAML; an empty text is `null`. Throws `invalid`, with positions. */
export function readData(text: string, file: string): Json {
  const source = new Source(text, file);
  try {
    return parseJson(source.text);
  } catch {
    // JSON is YAML too. It goes first for its speed, and the YAML reader is the one that says what is wrong.
    const findings = new Findings(source);
    const node = readDataNode(findings, LIMITS.valueBytes);
    if (node?.tagged) findings.error(node.tagged.start, `${node.tagged.tag} has a meaning only in a pipeline.`);
    refuseErrors(findings.list);
    return node?.value ?? null;
  }
}

/** The one document of a file, whatever its tags. Undefined if it is empty or cannot be read. */
export function readDataNode(findings: Findings, maxBytes: number): YamlNode | undefined {
  const [node, second] = readDocuments(findings, maxBytes) ?? [];
  if (second) findings.error(second.start, 'A second document starts here. This file takes only one.');
  return node;
}
