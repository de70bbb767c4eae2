/** The part of admission that only a retry has. It refuses what is known to be wrong before anything runs. */

import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, openSync } from 'node:fs';
import { claimRetry } from '../../client/chain.ts';
import { awaitAdmission } from '../../client/inspect/admission.ts';
import { unlessGone } from '../../client/inspect/runs.ts';
import { QanatError } from '../../common/errors.ts';
import { inDoubt } from '../../common/in-doubt.ts';
import { shellWord } from '../../common/text.ts';
import type { PlanTrust } from '../../dsl/analysis/trust.ts';
import { kindOf } from '../../dsl/kinds.ts';
import type { Plan, Step } from '../../dsl/plan.ts';
import type { Settings } from '../../project/settings.ts';
import type { Admission } from '../../protocol/activities.ts';
import type { RunContext } from '../../protocol/effects.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { Journal, runFolder } from '../journal/journal.ts';
import { unrecorded } from '../journal/unrecorded.ts';
import { discardFiles, ownScratch, scratchIdOf } from '../scratch.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import type { Workspace } from '../workspace.ts';
import { planRetry, type StepDecision } from './rules.ts';
import { workOf } from './sites.ts';
import { firstStale } from './stale.ts';
import { type ChainState, hasEndedWell, readTable, type Table } from './table.ts';
import { checkEarlierWrite } from './trust.ts';

const INDEX_FILE = 'earlier.index';

/** A table in a run's journal. `file` holds its outcomes. */
export type SavedTable = Table & { file: string };

/** Gives the admission with the run's place in its chain. The run's journal must be open. */
export async function admitRetry(
  workspace: Workspace,
  admission: Admission,
  request: RunRequest,
  trust: PlanTrust,
): Promise<Admission> {
  const { project, client, server, tools } = workspace;
  const { run, plan } = admission;
  const { state, table } = await buildTable(workspace, run, plan);
  const settings = await workspace.settings();
  const decisions = decisionsOf(request, state, tools, settings);
  const refusal = refusalOf(run.id, request, state, decisions);
  if (refusal) throw refusal;
  const afterWrite = await checkEarlierWrite(state, decisions, trust, { settings, root: project.root });

  const { latest, restarts } = state;
  const first = latest?.admission?.run ?? run;
  const generation = (latest?.generation ?? 0) + 1;
  const chain = {
    id: first.chain?.id ?? first.id,
    journal: scratchIdOf(first),
    generation,
    startedAt: first.chain?.startedAt ?? latest?.startedAt,
    lastOk: latest?.result.status === 'ok' && !latest.result.data.sample ? latest.generation : first.chain?.lastOk,
  };
  const home = latest
    ? await claimRetry(client, latest, { ...run, workspace: admission.workspace })
    : admission.workspace;
  const journal = Journal.of(project.stateDir, run.journal);
  // A second admission of the same run must not take away the files that its first steps have made.
  if (journal.put(INDEX_FILE, JSON.stringify(table)) && latest && hasEndedWell(latest)) {
    discardFiles(project.stateDir, chain.journal);
  }
  ownScratch(project.stateDir, chain.journal, { id: run.id, journal: run.journal, server });
  const dir = runFolder(project.stateDir, chain.journal);
  const startedAt = latest?.admission?.startedAt ?? admission.startedAt;
  return { ...admission, startedAt, run: { ...run, chain }, workspace: home, dir, restarts, afterWrite };
}

/** The home of the run that a request retries, if it retries one. The request has not been checked yet. */
export async function workspaceOfRetried(
  { client }: Workspace,
  request: RunRequest | null,
): Promise<string | undefined> {
  const id = request?.reuse?.run;
  const run = typeof id === 'string' ? await unlessGone(client.workflow.getHandle(id).describe()) : undefined;
  return run?.closeTime && (await awaitAdmission(client, run.workflowId))?.workspace;
}

export function decisionsOf(
  request: RunRequest,
  state: ChainState,
  tools: Toolbox,
  settings: Settings,
): StepDecision[] {
  // Whether a web request is a change depends on its method, which only the run knows.
  const changing = tools.listLocal(settings).filter(({ name, readOnly }) => !readOnly && name !== 'web__fetch');
  const names = new Set(changing.flatMap(({ name, aliases }) => [name, ...aliases]));
  const isChange = (step: Step) => kindOf(step).alwaysChanges || (step.kind === 'tool' && names.has(step.name));
  return planRetry(state.sites, state.effects, {
    from: request.reuse?.from,
    keep: request.reuse?.keep,
    set: stepsSet(request),
    lastFrom: state.restarts[0]?.generation,
    scratchLost: state.scratchLost,
    isChange: (step) => workOf(step).some(isChange),
  });
}

export const stepsSet = ({ stubs = [] }: RunRequest): string[] =>
  stubs.flatMap((stub) => ('step' in stub ? [stub.step] : []));

/** A retry never guesses. Its request has to say what to do about an effect that is in doubt or out of date. */
export function refusalOf(
  id: string,
  { reuse, stubs = [] }: RunRequest,
  { effects, latest, gaps }: ChainState,
  decisions: StepDecision[],
): QanatError | undefined {
  if (reuse === undefined || reuse.from !== undefined || stubs.length > 0) return firstStale(id, decisions);
  const doubt = effects.find(({ state, generation }) => state === 'in_doubt' && generation === latest?.generation);
  if (doubt !== undefined) {
    const step = doubt.path ?? doubt.step;
    const { message } = inDoubt(`${step} was interrupted in the run ${reuse.run}`, { id: reuse.run }, step);
    return new QanatError('in_doubt', message, { step });
  }
  if (gaps.length === 0) return firstStale(id, decisions);
  const advice = `Say where to start again, with \`qanat retry ${shellWord(id)} --from STEP\`.`;
  return new QanatError('in_doubt', `The history of ${gaps[0]} has expired, so it is not known what it did. ${advice}`);
}

/** The table that admission saved. A workspace that a portable run has moved to builds its own. */
export async function openTable(
  workspace: Workspace,
  run: RunContext,
  planOf: () => Promise<Plan>,
): Promise<SavedTable> {
  const journal = Journal.of(workspace.project.stateDir, run.journal);
  const saved = () => journal.read(INDEX_FILE) as unknown as SavedTable | undefined;
  if (journal.has(INDEX_FILE)) return saved() ?? (await buildTable(workspace, run, await planOf())).table;
  const { table } = await buildTable(workspace, run, await planOf());
  return journal.put(INDEX_FILE, JSON.stringify(table)) ? table : (saved() ?? table);
}

async function buildTable({ id, client, project, liveness }: Workspace, run: RunContext, plan: Plan) {
  const { root, stateDir } = project;
  const file = `earlier.${randomUUID()}`;
  const descriptor = openSync(Journal.of(stateDir, run.journal).path(file), 'w');
  let offset = 0;
  const source: Parameters<typeof readTable>[0] = {
    ...{ client, root, stateDir, workspace: id },
    unrecorded: (earlier, keys) => unrecorded(stateDir, liveness, earlier, keys),
    store(outcome) {
      const bytes = Buffer.from(JSON.stringify(outcome));
      appendFileSync(descriptor, bytes);
      offset += bytes.length;
      return { offset: offset - bytes.length, length: bytes.length };
    },
  };
  try {
    const state = await readTable(source, run.reuses?.run as string, plan, run.reuses?.except ?? []);
    return { state, table: { file, effects: state.effects, journals: state.journals } satisfies SavedTable };
  } finally {
    closeSync(descriptor);
  }
}
