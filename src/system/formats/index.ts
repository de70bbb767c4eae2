/** Data from text and back. A mistake is a plain error whose message can follow "Cannot read FILE: ". */
import { stringify } from 'yaml';
import { messageOf, type QanatError } from '../../common/errors.ts';
import { findText, type Json } from '../../common/json.ts';
import { parseJson } from '../../common/parse-json.ts';
import { rowsOf, type Table } from '../../common/table.ts';
import { typeName } from '../../dsl/expression/values.ts';
import { extensionOf, type Format } from '../../dsl/formats.ts';
import { readData } from '../../dsl/yaml/documents.ts';
import { readCsv, writeCsv } from './csv.ts';

interface Reading {
  maxBytes: number;
  /** How many lines of the file come before the text. */
  skippedLines?: number;
  /** The run's secrets. */
  secrets?: string[];
}

const LINE_END = /\r\n?|\n/;

const YAML_OPTIONS = {
  // `no` and dates get quotes, so that they stay text for readers of YAML 1.1 too.
  compat: 'yaml-1.1',
  aliasDuplicateObjects: false,
  lineWidth: 0,
  // The library's block style loses the spaces of a text that has nothing else.
  blockQuote: false,
  doubleQuotedAsJSON: true,
};

export function parseText(text: string, format: Format, reading: Reading): Json {
  const parsed = parseForWorkflow(text, format, reading);
  return 'data' in parsed ? parsed.data : rowsOf(parsed.$table);
}

/** Leaves a CSV as a table, whose rows the workflow makes. */
export function parseForWorkflow(text: string, format: Format, reading: Reading): { data: Json } | { $table: Table } {
  const { maxBytes, skippedLines = 0, secrets = [] } = reading;
  if (text.includes('\0')) {
    const advice = 'Remove it or, for UTF-16 without a byte order mark, give `encoding: utf-16le`';
    throw new Error(`line ${skippedLines + lineAt(text, text.indexOf('\0'))} has a NUL character. ${advice}`);
  }
  if (text.startsWith('```')) throw new Error(`line ${skippedLines + 1} is a Markdown code fence. Remove it`);
  const parsed = {
    csv: () => ({ $table: readCsv(text, maxBytes) }),
    jsonl: () => ({ data: jsonLines(text, skippedLines) }),
    json: () => ({ data: json(text) }),
    yaml: () => ({ data: yaml(text) }),
  }[format]();
  // A secret is masked only where it is whole.
  if (secrets.some((secret) => /[,;|:\s]/.test(secret) && timesIn(parsed, secret) < timesIn(text, secret)))
    throw new Error('it holds a secret that parsing would cut into pieces. Read it as text');
  return parsed;
}

const lineAt = (text: string, offset: number) => text.slice(0, offset).split(LINE_END).length;

function timesIn(value: Json, part: string): number {
  let times = 0;
  findText(value, (text) => {
    times += text.split(part).length - 1;
  });
  return times;
}

function json(text: string, line?: number): Json {
  try {
    return parseJson(text);
  } catch (error) {
    if ((error as QanatError).kind !== 'invalid') throw error;
    const message = messageOf(error);
    const offset = / at position (\d+)/.exec(message)?.[1];
    const at = line ?? (offset && lineAt(text, Number(offset)));
    // The message may quote a piece of the text, and so a piece of a secret.
    const reason = message.replace(/( in JSON)? at position .*|, (\.\.\.)?".*/s, '');
    throw new Error(`${at ? `line ${at}` : 'it'} is not JSON (${reason})`);
  }
}

function jsonLines(text: string, skippedLines: number): Json[] {
  return text.split(LINE_END).flatMap((line, index) => {
    const number = skippedLines + index + 1;
    if (/^\s*[[{]\s*$/.test(line))
      throw new Error(`line ${number} starts a value that goes on in the next. JSON Lines has one whole value a line`);
    return line.trim() === '' ? [] : [json(line, number)];
  });
}

function yaml(text: string): Json {
  try {
    return readData(text, '');
  } catch (error) {
    const [first] = (error as QanatError).details?.diagnostics ?? [];
    throw first ? new Error(`line ${first.line}: ${first.message.replace(/\.$/, '')}`) : error;
  }
}

/** @param path of the file. A CSV whose name ends in `.tsv` gets tabs. */
export function formatData(data: Json, format: Format, path: string): string {
  if (format === 'json') return `${JSON.stringify(data, null, 2)}\n`;
  if (format === 'yaml') return stringify(data, YAML_OPTIONS);
  if (!Array.isArray(data)) throw new Error(`${format} needs a list, but \`data\` is ${typeName(data)}`);
  if (format === 'jsonl') return data.map((value) => `${JSON.stringify(value)}\n`).join('');
  return writeCsv(data, extensionOf(path) === 'tsv' ? '\t' : ',');
}
