/** The owner's routes for the project's pipelines. */
import { Hono } from 'hono';
import type { Qanat } from '../client/qanat.ts';
import { planRequest } from '../project/pipelines/plan-request.ts';
import { listPipelines } from '../project/pipelines/registry.ts';
import { sketch } from '../render/sketch.ts';
import { nextTimes } from '../triggers/times.ts';
import { launched, ON_SETTLE } from './launch.ts';
import { bodyOf, typedFields } from './request.ts';
import type { CostedRun, PipelinesView } from './views.ts';

const NEXT_TIMES = 3;
const RECENT_RUNS = 30;

export function pipelineRoutes(qanat: Qanat): Hono {
  const { project } = qanat;
  return new Hono()
    .get('/', async (c) => {
      const { triggers } = (await project.settings()).config;
      const { pipelines, broken } = listPipelines(project);
      const views = pipelines.map(({ name, description, file, inputs }) => ({
        ...{ name, description, file, inputs },
        triggers: triggers
          .filter(({ pipeline }) => pipeline === name)
          .map(({ name, kind, enabled, timing, ...trigger }) => ({
            ...{ name, kind, enabled, on: String(trigger[kind]) },
            next: timing && enabled ? nextTimes(timing, Date.now(), NEXT_TIMES) : [],
          })),
      }));
      return c.json({ pipelines: views, broken } satisfies PipelinesView);
    })
    .get('/:name/picture', async (c) => {
      const { plan } = await planRequest(project, { pipeline: c.req.param('name') }, undefined, { anyInput: true });
      return c.json(sketch(plan));
    })
    .get('/:name/runs', async (c) => {
      const runs = await qanat.runs({ pipeline: c.req.param('name'), limit: RECENT_RUNS });
      const costed = runs.map(async (run): Promise<CostedRun> => {
        const result = run.ended_at === undefined ? undefined : await (await qanat.handle(run.run_id)).result();
        return { ...run, cost_usd: result?.data.usage?.cost_usd };
      });
      return c.json(await Promise.all(costed));
    })
    .post('/:name/start', async (c) => {
      const request = { pipeline: c.req.param('name'), input_text: await bodyOf(c, typedFields), on_settle: ON_SETTLE };
      return c.json(await launched(qanat, await qanat.start(request)));
    });
}
