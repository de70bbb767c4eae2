import { QanatError } from '../dsl/errors.ts';
import type { Json } from '../dsl/json.ts';
import { schemaProblems } from '../dsl/schema.ts';
import type { AnswerEffect } from '../protocol/effects.ts';
import type { Performer } from './performer.ts';

export const answerPerformer: Performer<AnswerEffect> = {
  input: ({ question: { prompt, choices } }) => ({ prompt, choices }) as Json,

  describe: ({ question }) => question.prompt,

  prepare: ({ answer }) => ({ repeat: 'free', run: async () => ({ result: answer ?? null }) }),

  judge({ question: { schema, approval }, answer }, result) {
    if (answer === undefined && result === null) return;
    if (approval && result === 'no') throw new QanatError('rejected', 'The answer was no.');
    const problems = schema === undefined ? [] : schemaProblems(schema.fields, result);
    if (problems.length > 0)
      throw new QanatError('schema', `It does not fit the schema ${schema?.name}: ${problems.join('; ')}.`);
  },
};
