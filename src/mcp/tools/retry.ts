/** `pipeline_retry`. It gives the caller no more than a launch would: see "Retrying" in docs/mcp.md. */

import * as z from 'zod';
import { precedes, type Site, sitesAround, sitesOf, workOf } from '../../activities/reuse/sites.ts';
import { passedNames } from '../../activities/secrets.ts';
import { awaitAdmission } from '../../client/inspect/admission.ts';
import type { Retry } from '../../client/retry.ts';
import { QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { patternOf } from '../../common/step-paths.ts';
import { shellWord } from '../../common/text.ts';
import { namesStep } from '../../dsl/analysis/step-names.ts';
import { LAUNCH_TOOLS, RETRY_TOOL } from '../../dsl/checks/launch-tools.ts';
import type { Plan } from '../../dsl/plan.ts';
import { listPipelines } from '../../project/pipelines/registry.ts';
import { differingVariables } from '../../project/variables.ts';
import type { RunRequest } from '../../protocol/request.ts';
import type { Caller } from '../caller.ts';
import { checkMayLaunch, start } from '../launch.ts';
import { checkRequest, requestFor } from '../request.ts';
import { fixedTool } from '../tool.ts';
import { collect, on_settle } from './launchers.ts';
import { run_id } from './runs.ts';

const step = z.string().min(1);

export const RETRY = fixedTool({
  name: RETRY_TOOL,
  description:
    'Retry a run that failed, was cancelled or dropped items, and wait for the result. The new run reuses every ' +
    'finished step, so nothing is done or paid for twice. If a finished write is out of date, it stops with the ' +
    'error kind "stale": then call this again with from or keep, as error.stale gives them.',
  args: {
    run_id,
    from: step.optional().describe('Run this step and what follows again, writes included, and keep all before it.'),
    keep: z
      .union([step, z.array(step)])
      .optional()
      .describe('Take the old result of these steps although they are out of date, or "all".'),
    collect,
    on_settle,
  },
  async call({ run_id, from, keep = [], ...how }, call) {
    const { caller } = call;
    await caller.checkOwns(run_id);
    const old = await (await caller.qanat()).retryRequest(run_id, { from, keep: [keep].flat() });
    const request = await asOwnRequest(caller, old);
    await checkVariables(caller, old);
    checkAnswers(old, (await checkRequest(caller, request, { offline: true })).plan);
    return start(request, how, call);
  },
});

function onlyForPeople({ reuse }: Retry, reason: string): QanatError {
  const options = [
    ...(reuse.from === undefined ? [] : ['--from', reuse.from]),
    ...(reuse.keep ?? []).flatMap((name) => ['--keep', name]),
  ];
  const command = ['qanat', 'retry', reuse.run, ...options].map(shellWord).join(' ');
  return new QanatError('denied', `Only a person can retry the run ${reuse.run}, because ${reason}. Use: ${command}`);
}

/** The fields of a request that give no rights, or that are checked here. Any other one is a choice that no tool offers. */
const KNOWN_FIELDS = new Set<keyof RunRequest>([
  ...([
    'pipeline',
    'definition',
    'file',
    'files',
    'input',
    'input_text',
    'identity',
    'origin',
    'allow_writes',
  ] as const),
  ...([
    'terminal',
    'nonce',
    'reuse',
    'stubs',
    'max_cost_usd',
    'sample',
    'no_cache',
    'includes',
    'input_files',
  ] as const),
]);

/** The retry as a request that the caller could have sent. */
async function asOwnRequest(caller: Caller, old: Retry): Promise<RunRequest> {
  const { identity = 'default', input, input_text, input_files, reuse, max_cost_usd, sample, no_cache } = old;
  if (identity !== caller.identity) throw onlyForPeople(old, `it was launched as the identity "${identity}"`);
  if (old.stubs?.length) throw onlyForPeople(old, 'some of its results were given, by --set or in a test');
  const others = (Object.keys(old) as (keyof RunRequest)[]).filter(
    (key) => old[key] !== undefined && !KNOWN_FIELDS.has(key),
  );
  if (others.length > 0)
    throw onlyForPeople(old, `it was launched with a ${others.join(' and a ')}, which no tool can give`);
  const kept = { input_text, input_files, reuse, max_cost_usd, sample, no_cache };

  if (old.origin === 'mcp' && old.definition !== undefined) {
    if (!(await caller.rights())(LAUNCH_TOOLS.run, LAUNCH_TOOLS.inline, LAUNCH_TOOLS.inlineAsync))
      throw onlyForPeople(old, `the identity "${identity}" may not send definitions`);
    if (old.allow_writes && !caller.allowWrites)
      throw onlyForPeople(old, 'it may write in the project, and this server was started without --allow-writes');
    return { ...requestFor(caller, { definition: old.definition, input }), ...kept, allow_writes: old.allow_writes };
  }
  const name = old.pipeline ?? listPipelines(caller.project).pipelines.find(({ file }) => file === old.file)?.name;
  if (name === undefined) throw onlyForPeople(old, 'its pipeline is not registered');
  await checkMayLaunch(caller, name, 'it may not retry its runs');
  return { ...requestFor(caller, { name, input }), ...kept };
}

/** A retry keeps the variables of the terminal that launched the run, such as a TARGET that the caller has no way to set. */
async function checkVariables(caller: Caller, old: Retry): Promise<void> {
  if (old.terminal?.id === undefined) return;
  const admission = await (await caller.qanat()).link.call(({ client }) => awaitAdmission(client, old.reuse.run));
  if (!admission?.settings) return;
  const { config, env } = await caller.project.settings();
  const here = Object.fromEntries(passedNames(config).map((name) => [name, own(env, name)]));
  const names = differingVariables(here, admission.run.journal, admission.settings.digests);
  if (names.length > 0) throw onlyForPeople(old, `it had another value for ${names.join(', ')} than this server has`);
}

/** `from` and `keep` take old answers as they are. A person's one yes would then cover any number of deploys. */
function checkAnswers(old: Retry, plan: Plan): void {
  const { from, keep = [] } = old.reuse;
  const sites = sitesOf(plan);
  // An event counts for the whole chain, so a `wait` that runs again would take it once more.
  const wait = from === undefined ? undefined : sites.find(({ step }) => step.kind === 'wait');
  if (wait) throw onlyForPeople(old, `the event that ${wait.pattern} waits for would count twice`);
  const named = (name: string) =>
    sites.filter(({ pattern, step }) => pattern === patternOf(name) || namesStep(name, { ...step, path: pattern }));
  const holds = (site: Site, inner: Site) => [...sitesAround(inner)].includes(site);
  const isKept = (question: Site) =>
    (from !== undefined && !named(from).some((site) => holds(site, question) || precedes(site, question))) ||
    keep.some(
      (name) => name !== 'all' && (named(name).length === 0 || named(name).some((site) => holds(site, question))),
    );
  const kept = sites.find((site) => workOf(site.step).some(({ kind }) => kind === 'ask') && isKept(site));
  if (kept) throw onlyForPeople(old, `this choice would keep a person's answer to the question at ${kept.pattern}`);
}
