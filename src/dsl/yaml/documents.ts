import { Composer, type CST, Lexer, Parser } from 'yaml';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import type { Findings } from '../load/findings.ts';
import { isBlank, type YamlNode } from './node.ts';
import { byteLength, Resolver, TOO_DEEP, Unreadable } from './resolver.ts';
import { reportSyntax } from './syntax-errors.ts';

const TAGS = ['!expr', '!secret'];

const OPTIONS = {
  schema: 'core',
  resolveKnownTags: false,
  intAsBigInt: true,
  customTags: TAGS.map((tag) => ({ tag, resolve: (text: string) => text })),
  // The package compares each key with every other. The resolver finds repeats in linear time.
  uniqueKeys: false,
};

/**
 * The documents of a YAML text that are not empty. Mistakes go to `findings`; after one that leaves the structure in
 * doubt, the result is undefined.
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

    // What follows a syntax error in a document is mostly its echo.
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
  if (TAGS.includes(tag)) findings.error(offset, `${tag} takes text. Put quotes around what follows it.`);
  else findings.error(offset, `Unknown tag ${tag}. The tags are ${TAGS.join(' and ')}.`, [tag, TAGS]);
}
