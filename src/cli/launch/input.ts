import { existsSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { Command } from 'commander';
import { messageOf, QanatError } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap, setOwn } from '../../common/json.ts';
import { formatBytes, LIMITS } from '../../common/limits.ts';
import { parseJson } from '../../common/parse-json.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { decodeText, readTextFile } from '../../system/files.ts';
import { repeated } from '../command.ts';

export interface InputOptions {
  input?: string[];
  inputJson?: string;
  inputFile?: string;
}

export function declareInput(command: Command): Command {
  return command
    .option('-i, --input <key=value>', 'one input, as text; key=@FILE reads a file, @- stdin, and @@ is an @', repeated)
    .option('--input-json <json>', 'the input, as a JSON object')
    .option('--input-file <file>', 'the input, from a JSON or YAML file; - is stdin');
}

/** The input that the options give. `-i` wins over `--input-json`, which wins over `--input-file`. */
export async function readInput(
  options: InputOptions,
): Promise<Pick<RunRequest, 'input' | 'input_text' | 'input_files'>> {
  const input = { ...(await fromFile(options.inputFile)), ...fromJson(options.inputJson) };
  const texts: Record<string, string> = {};
  const files = new Map<string, string>();
  for (const pair of options.input ?? []) {
    const [key, value] = splitPair(pair, '-i', 'key=value');
    const isFile = /^@[^@]/.test(value);
    setOwn(texts, key, isFile ? await readSource(value.slice(1)) : value.replace(/^@@/, '@'));
    if (isFile) files.set(key, value.slice(1));
    else files.delete(key);
  }
  return {
    input,
    ...(options.input && { input_text: texts }),
    ...(files.size > 0 && { input_files: Object.fromEntries(files) }),
  };
}

export function splitPair(pair: string, option: string, form: string): [string, string] {
  const at = pair.indexOf('=');
  if (at < 1) throw new QanatError('invalid', `${option} takes ${form}, but got "${pair}".`);
  return [pair.slice(0, at), pair.slice(at + 1)];
}

export function readJson(text: string, what: string): Json {
  try {
    return parseJson(text.replace(/^\uFEFF/, ''));
  } catch (error) {
    throw new QanatError('invalid', `${what} is not valid JSON: ${messageOf(error)}`);
  }
}

function fromJson(text: string | undefined): JsonMap {
  return text === undefined ? {} : asMap(readJson(text, '--input-json'), '--input-json');
}

async function fromFile(path: string | undefined): Promise<JsonMap> {
  if (path === undefined) return {};
  const { readData } = await import('../../dsl/yaml/documents.ts');
  const name = path === '-' ? 'stdin' : path;
  return asMap(readData(await readSource(path), name), `The input in ${name}`);
}

function asMap(value: Json, what: string): JsonMap {
  if (isMap(value)) return value;
  throw new QanatError('invalid', `${what} must be an object of names and values, such as {"path": "src"}.`);
}

async function readSource(path: string): Promise<string> {
  if (path !== '-') {
    if (existsSync(path) && statSync(path).size > LIMITS.valueBytes) throw overLimit(path);
    return readTextFile(path);
  }
  if (process.stdin.readableEnded) throw new QanatError('invalid', 'Only one input can come from stdin.');
  return decodeText(await buffer(bounded(process.stdin)), 'stdin');
}

async function* bounded(chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > LIMITS.valueBytes) throw overLimit('stdin');
    yield chunk;
  }
}

function overLimit(name: string): QanatError {
  return new QanatError('invalid', `${name} is over the limit for one value, ${formatBytes(LIMITS.valueBytes)}.`);
}
