/** The owner's routes for runs. Each is a call of the library. */
import { type Context, Hono } from 'hono';
import { stream } from 'hono/streaming';
import * as z from 'zod';
import { RUN_STATES } from '../client/inspect/runs.ts';
import type { Qanat } from '../client/qanat.ts';
import { sketch } from '../render/sketch.ts';
import { answerForm, answerFrom } from './answers.ts';
import { launched, ON_SETTLE } from './launch.ts';
import { bodyOf, checked } from './request.ts';
import { runView, shortened } from './run-view.ts';
import type { DefinitionView, FailureView } from './views.ts';

const LOG_BATCH_CHARS = 64 * 1024;
const LOG_FLUSH_MS = 50;

const count = z.coerce.number().int().min(0);
const runFilter = z.object({
  limit: count.min(1).optional(),
  status: z.enum(RUN_STATES).optional(),
  pipeline: z.string().optional(),
});
const ofStep = z.object({ step: z.string() });
const itemPage = ofStep.extend({ from: count.optional(), failed: z.stringbool().optional() });
const logOptions = ofStep.partial().extend({ follow: z.stringbool().optional() });
const retryChanges = z.object({ from: z.string().optional(), keep: z.array(z.string()).optional() });

export function runRoutes(qanat: Qanat): Hono {
  const idOf = ({ req }: Context) => req.param('id') as string;
  const runOf = (c: Context) => qanat.handle(idOf(c));

  return new Hono()
    .get('/runs', async (c) => c.json(await qanat.runs(checked(runFilter, c.req.query()))))
    .get('/failures', async (c) => {
      const failures = (await qanat.inbox()).flatMap(({ status, data }): FailureView[] =>
        status === 'error' ? [{ run_id: data.run_id, error: data.error }] : [],
      );
      return c.json(failures.reverse());
    })
    .get('/runs/:id', async (c) => c.json(await runView(qanat, await runOf(c))))
    .get('/runs/:id/definition', async (c) => {
      const { plan, input } = await (await runOf(c)).definition();
      return c.json({ picture: sketch(plan), input: shortened(input) } satisfies DefinitionView);
    })
    .get('/runs/:id/step', async (c) => {
      const [step] = await (await runOf(c)).steps(checked(ofStep, c.req.query()));
      return c.json(step);
    })
    .get('/runs/:id/items', async (c) => {
      const { step, ...page } = checked(itemPage, c.req.query());
      return c.json(await (await runOf(c)).items(step, page));
    })
    .get('/runs/:id/logs', async (c) => {
      const run = await runOf(c);
      const options = checked(logOptions, c.req.query());
      c.header('content-type', 'application/x-ndjson');
      // One line of JSON for each line of the log. A last line `null` tells a whole log from a lost connection.
      return stream(c, async (body) => {
        const gone = new AbortController();
        body.onAbort(() => gone.abort());
        let batch = '';
        const flush = async () => {
          const text = batch;
          batch = '';
          if (text !== '') await body.write(text);
        };
        const timer = setInterval(flush, LOG_FLUSH_MS);
        try {
          for await (const line of run.logs({ ...options, signal: gone.signal })) {
            batch += `${JSON.stringify(line)}\n`;
            if (batch.length >= LOG_BATCH_CHARS) await flush();
          }
          batch += 'null\n';
        } catch {
          // The page asks again, and the run's own request shows what is wrong.
        }
        clearInterval(timer);
        await flush();
      });
    })
    .post('/runs/:id/answer', async (c) => {
      const [run, form] = [await runOf(c), await bodyOf(c, answerForm.extend(ofStep.shape))];
      const { step, by, comment } = form;
      const [question] = await run.questions({ step });
      await run.answer(answerFrom(form, question), { step, via: 'dashboard', by, comment });
      return c.json({});
    })
    .post('/runs/:id/cancel', async (c) => {
      await (await runOf(c)).cancel(await bodyOf(c, z.object({ now: z.boolean().optional() })));
      return c.json({});
    })
    .post('/runs/:id/retry', async (c) => {
      const changes = await bodyOf(c, retryChanges);
      return c.json(await launched(qanat, await qanat.retry(idOf(c), { ...changes, on_settle: ON_SETTLE })));
    })
    .post('/runs/:id/acknowledge', async (c) => {
      await qanat.acknowledge(idOf(c));
      return c.json({});
    });
}
