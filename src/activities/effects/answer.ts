/** The effects that change nothing outside: they only check a value and record it. */
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { Schema } from '../../dsl/plan.ts';
import { schemaProblems } from '../../dsl/schema.ts';
import type { AnswerEffect, DecisionEffect, LinkEffect, ValidationEffect } from '../../protocol/effects.ts';
import { answerLink } from '../settings/answer-links.ts';
import type { Performer } from './performer.ts';
import type { Work } from './work.ts';

export const answerPerformer: Performer<AnswerEffect> = {
  input: ({ question: { prompt, choices } }) => ({ prompt, choices }) as Json,

  describe: ({ question }) => question.prompt,

  fields: ({ answered }) => ({ answered }),

  prepare: ({ answer }) => returning(answer),

  checkResult({ question: { schema, approval }, answer }, result) {
    if (answer === undefined && result === null) return;
    if (approval && result === 'no') throw new QanatError('rejected', 'The answer was no.');
    if (schema !== undefined) checkFits(schema, result);
  },
};

export const decisionPerformer: Performer<DecisionEffect> = {
  input: ({ topic }) => topic,
  describe: ({ topic }) => topic,
  prepare: ({ value }) => returning(value),
  checkResult({ topic, failure }, result) {
    if (failure && result !== null) throw new QanatError('rejected', topic);
  },
};

export const validationPerformer: Performer<ValidationEffect> = {
  input: ({ value }) => value,
  describe: ({ schema }) => schema.name,
  prepare: ({ value }) => returning(value),
  checkResult: ({ schema }, result) => checkFits(schema, result),
};

export const linkPerformer: Performer<LinkEffect> = {
  input: ({ secret }) => secret,
  describe: () => 'An answer link',
  prepare: ({ secret }, { run, settings }) => returning(answerLink(run, settings, secret)),
  checkResult() {},
};

function returning(result: Json = null): Work {
  return { repeat: 'free', run: async () => ({ result }) };
}

function checkFits({ name, fields }: Schema, value: Json): void {
  const problems = schemaProblems(fields, value);
  if (problems.length > 0)
    throw new QanatError('schema', `It does not fit the schema ${name}: ${problems.join('; ')}.`);
}
