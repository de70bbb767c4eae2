import { messageOf, QanatError } from '../../common/errors.ts';
import { own, setOwn } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { formatOf } from '../../dsl/formats.ts';
import type { Pipeline } from '../../dsl/plan.ts';
import type { RunRequest } from '../../protocol/request.ts';

type Input = Pick<RunRequest, 'input' | 'input_text' | 'input_files'>;

/** Parses each text that came from a file by the file's extension, if the pipeline declares that input as data. */
export async function withParsedFiles(given: Input, { inputs = {} }: Pick<Pipeline, 'inputs'>): Promise<Input> {
  if (given.input_files === undefined) return given;
  const [input, input_text] = [{ ...given.input }, { ...given.input_text }];
  for (const [name, file] of Object.entries(given.input_files)) {
    const [text, format, type] = [own(input_text, name), formatOf(file), own(inputs, name)?.type];
    if (text === undefined || !format || !(type === 'list' || type === 'object' || type === 'any')) continue;
    const { parseText } = await import('../../system/formats/index.ts');
    try {
      setOwn(input, name, parseText(text, format, { maxBytes: LIMITS.valueBytes }));
    } catch (error) {
      if (error instanceof QanatError) throw error;
      throw new QanatError('invalid', `Cannot read ${file} for the input '${name}': ${messageOf(error)}.`);
    }
    delete input_text[name];
  }
  return { input, input_text };
}
