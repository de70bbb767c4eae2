import { LIMITS } from '../common/limits.ts';
import { tooLarge } from '../common/size.ts';
import { compilePath, type Env } from './expression/env.ts';
import { type Name, type Reference, splitPath } from './expression/syntax.ts';
import { toText } from './expression/values.ts';

/** A template has no operators, so a field may hold a hyphen. */
const REFERENCE = /(\\?)\{((?:ctx|pipe|item|acc|run(?=\.))(?:\.[\p{ID_Continue}-]+)*)\}/gu;

/**
 * The pieces of a prompt or message, in order, with its references filled in. They are left unjoined so that a large
 * value can travel on its own. What was put in is not scanned.
 */
export function renderTemplate(source: string, env: Env): string[] {
  let length = 0;
  return splitTemplate(source).map((piece) => {
    const text = typeof piece === 'string' ? piece : toText(compilePath(piece)(env));
    length += text.length;
    if (length > LIMITS.valueBytes) throw tooLarge('The filled-in text', LIMITS.valueBytes);
    env.meter.work += 1 + (text.length >> 6);
    return text;
  });
}

/** What a template reads, with offsets into its source. */
export function templateReferences(source: string): Reference[] {
  return splitTemplate(source).filter((piece) => typeof piece !== 'string');
}

function splitTemplate(source: string): (string | Reference)[] {
  const pieces: (string | Reference)[] = [];
  let done = 0;
  for (const { 0: whole, 1: backslash, 2: path = '', index } of source.matchAll(REFERENCE)) {
    pieces.push(source.slice(done, index), backslash ? whole.slice(1) : referenceAt(path, index + 1));
    done = index + whole.length;
  }
  pieces.push(source.slice(done));
  return pieces.filter((piece) => piece !== '');
}

function referenceAt(path: string, offset: number): Reference {
  const [root, ...fields] = splitPath(path, offset);
  return { ...(root as Name), fields, optional: [] };
}

/** Whether some values of its references would make a template this text. */
export function couldRender(source: string, text: string): boolean {
  const literals = [''];
  for (const piece of splitTemplate(source))
    literals.push(typeof piece === 'string' ? `${literals.pop()}${piece}` : '');
  const [first = '', last] = [literals.shift(), literals.pop()];
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let end = first.length;
  for (const literal of literals) {
    const at = text.indexOf(literal, end);
    if (at < 0) return false;
    end = at + literal.length;
  }
  return text.endsWith(last) && end <= text.length - last.length;
}
