/** `model_stylesheet`: rules such as `* {model: cheap} node:judge {model: strong; temperature: 0}`. */
import { didYouMean } from '../../common/text.ts';
import { HANDLERS, type Handler } from './plan.ts';
import { Scanner } from './scanner.ts';

export interface Style {
  model?: string;
  max_tokens?: number;
  temperature?: number;
}

/** By selector. */
export type Stylesheet = Map<string, Style>;

const PROPERTIES = {
  model: undefined,
  max_tokens: { pattern: /^[1-9]\d{0,14}$/, wanted: 'a whole number above 0' },
  temperature: { pattern: /^(\d{1,3}(\.\d*)?|\.\d+)$/, wanted: 'a number such as 0.2' },
};

/** @throws DotSyntaxError */
export function parseStylesheet(source: string, nodes: ReadonlyMap<string, unknown>): Stylesheet {
  const scanner: Scanner = new Scanner(source);
  const sheet: Stylesheet = new Map();
  while (!scanner.atEnd) {
    const selector = scanner.take('*') ? '*' : readSelector(scanner, nodes);
    if (!scanner.take('{')) scanner.expected("'{'");
    const style = sheet.get(selector) ?? {};
    sheet.set(selector, style);
    while (!scanner.take('}'))
      if (!scanner.take(';') && !scanner.take(',')) Object.assign(style, readProperty(scanner));
    scanner.take(';');
  }
  return sheet;
}

/** Each property comes from the most specific rule that sets it. */
export function styleOf(sheet: Stylesheet | undefined, name: string, handler: Handler): Style {
  return { ...sheet?.get('*'), ...sheet?.get(`handler:${handler}`), ...sheet?.get(`node:${name}`) };
}

function readSelector(scanner: Scanner, nodes: ReadonlyMap<string, unknown>): string {
  const kind = scanner.keyword('handler', 'node');
  const word = kind && scanner.take(':') ? scanner.word('name') : undefined;
  if (word === undefined) return scanner.expected('a selector: *, handler:KIND or node:NAME');
  if (kind === 'node' ? !nodes.has(word.text) : !HANDLERS.includes(word.text as Handler)) {
    const hint = didYouMean(word.text, kind === 'node' ? nodes.keys() : HANDLERS);
    scanner.fail(`there is no ${kind} '${word.text}'.${hint}`, word.offset);
  }
  return `${kind}:${word.text}`;
}

function readProperty(scanner: Scanner): Style {
  const name = scanner.keyword('model', 'max_tokens', 'temperature');
  if (name === undefined) return scanner.expected("model, max_tokens, temperature or '}'");
  const value = scanner.take(':') ? scanner.word('value') : undefined;
  if (value === undefined) return scanner.expected(`':' and a value after ${name}`);
  const number = PROPERTIES[name];
  if (number && !number.pattern.test(value.text)) scanner.fail(`${name} must be ${number.wanted}`, value.offset);
  return { [name]: number ? Number(value.text) : value.text };
}
