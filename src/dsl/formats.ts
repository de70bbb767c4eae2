/** The formats in which data is read and written. system/formats has the code, which needs Node. */
import { type Json, own } from '../common/json.ts';
import type { Table } from '../common/table.ts';

export const FORMATS = ['csv', 'jsonl', 'json', 'yaml'] as const;
export type Format = (typeof FORMATS)[number];

const BY_EXTENSION: Record<string, Format> = {
  csv: 'csv',
  tsv: 'csv',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  json: 'json',
  yaml: 'yaml',
  yml: 'yaml',
};

export const extensionOf = (path: string): string => /\.(\w+)$/.exec(path)?.[1]?.toLowerCase() ?? '';

export const formatOf = (path: string): Format | undefined => own(BY_EXTENSION, extensionOf(path));

/** A command's stdout as the worker parsed it, or why it could not. */
export type Parsed = { format: Format; data?: Json; $table?: Table; kind?: 'limit'; problem?: string };

/** Those that the worker parses for a `shell` step. JSON is parsed in the workflow. */
export const isParsedByWorker = (mode: string): mode is Exclude<Format, 'json'> =>
  mode === 'csv' || mode === 'jsonl' || mode === 'yaml';
