/** Answers from a form, and the routes of an answer link. Its holder learns nothing but the question. */
import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import * as z from 'zod';
import { questionOfLink, runIdIn } from '../client/answer-link.ts';
import type { Qanat } from '../client/qanat.ts';
import { checkRunId } from '../client/start.ts';
import { QanatError } from '../common/errors.ts';
import { type Json, own } from '../common/json.ts';
import { fromText } from '../dsl/inputs.ts';
import type { Question } from '../protocol/messages.ts';
import { page } from './page.ts';
import { bodyOf, typedFields } from './request.ts';
import type { LinkView } from './views.ts';

const MAX_BODY_BYTES = 256 * 1024;
const ENDED = 'This link does not lead to an open question. It may have been answered, or its time is over.';

export const answerForm = z.object({
  /** One of the choices, or the fields of the schema. */
  answer: z.union([z.string(), typedFields]),
  by: z.string().optional(),
  comment: z.string().optional(),
});

export function answerFrom({ answer }: z.infer<typeof answerForm>, question: Question | undefined): Json {
  if (typeof answer === 'string') return answer;
  const fields = question?.schema?.fields ?? {};
  const entries = Object.entries(answer).flatMap(([name, text]) => {
    const field = own(fields, name);
    return field ? [[name, fromText(text, field)]] : [];
  });
  return Object.fromEntries(entries);
}

export function answerRoutes(qanat: Qanat): Hono {
  const ended = (c: Context) => c.json({ error: { kind: 'invalid', message: ENDED } }, 410);
  const find = async ({ req }: Context) => {
    const { run = '', secret = '' } = req.param();
    const id = runIdIn(run);
    try {
      checkRunId(id);
    } catch {
      return undefined;
    }
    const question = await qanat.link.call(({ client }) => questionOfLink(client, id, secret)).catch(withoutDetails);
    return question && { id, secret, question };
  };

  return new Hono()
    .use(bodyLimit({ maxSize: MAX_BODY_BYTES }))
    .get('/:run/:secret', async (c) =>
      c.html(
        page('answer', '../../'),
        await find(c).then(
          (found) => (found ? 200 : 410),
          () => 503,
        ),
      ),
    )
    .get('/:run/:secret/question', async (c) => {
      const found = await find(c);
      if (!found) return ended(c);
      const { prompt, choices, schema, approval } = found.question;
      return c.json({ prompt, choices, schema, approval } satisfies LinkView);
    })
    .post('/:run/:secret/question', async (c) => {
      const found = await find(c);
      if (!found) return ended(c);
      const form = await bodyOf(c, answerForm);
      const options = { secret: found.secret, via: 'link', by: form.by, comment: form.comment } as const;
      await (await qanat.handle(found.id)).answer(answerFrom(form, found.question), options).catch((error) => {
        if (error instanceof QanatError && error.kind === 'invalid') throw error;
        withoutDetails();
      });
      return c.json({});
    });
}

/** The real error may name the server's address. */
function withoutDetails(): never {
  throw new QanatError('setup', 'The question cannot be reached just now. Try again in a moment.');
}
