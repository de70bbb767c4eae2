/** A fan-out walks each branch by itself, in a worktree if it may write. A fan-in keeps the changes of the best. */
import { QanatError } from '../../../../common/errors.ts';
import type { Json } from '../../../../common/json.ts';
import { shown } from '../../../../common/masks.ts';
import { isSuccess, reportInReply } from '../../../../dsl/dot/attractor/report.ts';
import { fillPrompt } from '../../../../dsl/dot/attractor/variables.ts';
import type {
  AgentSpec,
  AttractorWork,
  BranchEnd,
  DotStep,
  NodeEnd,
  NodeResult,
  NodeStep,
  VisitInput,
  WalkState,
} from '../../../../dsl/dot/plan.ts';
import type { ToolStep } from '../../../../dsl/plan.ts';
import { fork, join } from '../../../engine/branch.ts';
import type { Body, Scope } from '../../../engine/engine.ts';
import { asQanatError } from '../../../engine/errors.ts';
import { subPath } from '../../../engine/scope.ts';
import { agentTask, converse } from '../../agent.ts';
import { droppedOf } from '../../fan-out/entries.ts';
import { inWorktree } from '../../isolate.ts';
import { runNodeStep } from '../../run-step.ts';
import { runTool } from '../../tool.ts';
import { SEPARATOR } from '../result.ts';
import type { Router } from '../router.ts';
import { shareRoom } from './summary.ts';

type FanOut = Extract<AttractorWork, { handler: 'fan_out' }>;
type Ended = BranchEnd & { results: NodeResult[] };

const RANKS = ['success', 'partial_success'];
/** How much of the branches' texts and diffs a fan-in's model is shown. */
const JUDGED_CHARACTERS = 80_000;
const FIRST_SUCCESS = { topic: 'first success' };

export async function runBranch(
  step: DotStep,
  scope: Scope,
  walk: Body<{ results: NodeResult[]; router: Router }>,
): Promise<Json> {
  const isolated = step.branch === 'writes' ? await inWorktree(scope, walk) : undefined;
  const { results, router } = isolated?.result ?? (await walk(scope));
  const { last, outcomes, errors } = router.state as Required<WalkState>;
  const { status, report, fault } = last;
  const text = last.summary ?? last.text;
  const { diff = '', files = [] } = isolated ?? {};
  const output = isolated ? { result: text, diff, files } : text;
  if (scope.record) scope.engine.records.end(scope.record, scope, { output, error: fault });
  const ended: Ended = {
    name: step.start,
    status,
    text,
    report,
    fault,
    diff,
    files,
    outcomes,
    errors: Object.values(errors),
    results,
  };
  return ended as unknown as Json;
}

export async function runFanOut(step: NodeStep, work: FanOut, { state }: VisitInput, scope: Scope): Promise<NodeEnd> {
  const ended = await runBranches(work, state, scope);
  const branches = ended.map(({ results: _, ...branch }) => branch);
  const passed = branches.filter(({ status }) => status === 'pass');
  for (const { name, errors } of branches)
    for (const error of errors)
      scope.branch.dropped.push(droppedOf(QanatError.from(error), name, error.step ?? scope.path));
  await applyDiffs(work.apply, passed, scope);

  const text = branches.map(({ name, text }) => `## ${name}\n\n${text}`).join(SEPARATOR);
  const results = branches.map(({ name, report }) => ({ id: name, outcome: report.outcome, score: report.score ?? 0 }));
  const end = { text, branches, parts: ended.flatMap((branch) => branch.results) };
  const updates = { 'parallel.results': results };
  if (work.join === 'first_success' && passed.length === 0) return { ...end, ...allFailed(step, branches, updates) };
  const isWhole = work.join === 'first_success' || passed.length === branches.length;
  return { ...end, status: 'pass', report: { outcome: isWhole ? 'success' : 'partial_success', updates } };
}

/** With `first_success`, the first branch that succeeds ends the others, and is the only one that it gives. */
async function runBranches(work: FanOut, state: VisitInput['state'], scope: Scope): Promise<Ended[]> {
  const { engine } = scope;
  const isRace = work.join === 'first_success';
  const earlier = isRace ? await engine.recall(FIRST_SUCCESS, scope) : undefined;
  const again = work.branches.filter(({ name }) => name === earlier);
  const waiting = (again.length > 0 ? again : work.branches).entries();
  const origin = fork(scope.branch);
  const ended: Ended[] = [];
  let winner: Ended | undefined;

  await scope.stop.within(async (stop) => {
    const pool = engine.pool(stop, work.maxParallel, () => {
      const [index, next] = winner ? [] : (waiting.next().value ?? []);
      if (next === undefined) return undefined;
      const own = { ...scope, path: subPath(scope, `branches.${next.name}`), branch: fork(origin), stop };
      const run = async () => {
        const end = (await runNodeStep({ ...next.do, state }, own)) as unknown as Ended;
        ended[index as number] = end;
        if (!isRace || winner || !isSuccess(end.report.outcome)) return;
        winner = end;
        if (earlier !== end.name) await engine.decide(FIRST_SUCCESS, end.name, { ...scope, branch: own.branch });
        stop.request(true);
      };
      const unlessLost = (error: unknown) => {
        if (!winner || asQanatError(error).kind !== 'cancelled') throw error;
      };
      return { run: () => run().catch(unlessLost), ended: () => join(scope.branch, own.branch) };
    });
    pool.fill();
    await engine.until(() => pool.isIdle);
    pool.check(false);
  });
  scope.stop.check();
  return winner ? [winner] : ended;
}

export async function runFanIn(
  step: NodeStep,
  { judge, apply }: Extract<AttractorWork, { handler: 'fan_in' }>,
  { branches, context }: VisitInput,
  scope: Scope,
): Promise<NodeEnd> {
  const input = scope.pipe as string;
  if (branches === undefined) return { status: 'pass', text: input };
  const rank = ({ report }: BranchEnd) =>
    RANKS.includes(report.outcome) ? RANKS.indexOf(report.outcome) : RANKS.length;
  const candidates = branches
    .filter(({ status }) => status === 'pass')
    .sort((a, b) => rank(a) - rank(b) || (b.report.score ?? 0) - (a.report.score ?? 0) || (a.name < b.name ? -1 : 1));
  if (candidates[0] === undefined) return { text: input, ...allFailed(step, branches) };

  const reply = judge && (await askJudge(judge, fillPrompt(judge.agent.prompt, scope.ctx, context), candidates, scope));
  const best = reply === undefined ? candidates[0] : chosenIn(reply, candidates);
  await applyDiffs(apply, [best], scope);
  const updates = { 'parallel.fan_in.best_id': best.name, 'parallel.fan_in.best_outcome': best.report.outcome };
  const summary = reply === undefined ? '' : reportInReply(reply).rest;
  return { status: 'pass', text: reply ?? best.text, summary, report: { outcome: 'success', updates } };
}

async function askJudge(
  { agent, ...settings }: AgentSpec,
  task: string,
  candidates: BranchEnd[],
  scope: Scope,
): Promise<string> {
  const texts = shareRoom(
    candidates.flatMap(({ text, diff }) => [shown(text), shown(diff)]),
    JUDGED_CHARACTERS,
  );
  const sections = candidates.map(({ name, report }, index) => {
    const [text, diff] = texts.slice(2 * index);
    return `Result of ${name} (${report.outcome}):\n${text}${diff ? `\n\nChanges of ${name}:\n${diff}` : ''}`;
  });
  const names = candidates.map(({ name }) => JSON.stringify(name)).join(', ');
  const system = [`End your reply with a JSON object whose field best_id names the best result: one of ${names}.`];
  const prompt = [`${sections.join('\n\n')}\n\nYour task:\n${task}`];
  return (await converse({ ...agentTask(agent, prompt, scope), ...settings, system }, scope)) as string;
}

/** The branch that the reply's JSON names, or else the only one that its text names, or else the first by rank. */
function chosenIn(reply: string, ranked: BranchEnd[]): BranchEnd {
  const id = reportInReply(reply).report?.best;
  const words = new Set(id === undefined ? reply.split(/[^\p{L}\p{N}_-]+/u) : [id]);
  const named = ranked.filter(({ name }) => words.has(name));
  if (id !== undefined && named.length === 0)
    throw new QanatError('schema', `The model chose '${id}', which is none of the branches that succeeded.`);
  return (named.length === 1 ? named[0] : ranked[0]) as BranchEnd;
}

/** They are applied whole or not at all. Git would let a later diff overwrite a file that an earlier one makes. */
async function applyDiffs(apply: ToolStep | undefined, branches: BranchEnd[], scope: Scope): Promise<void> {
  if (apply === undefined) return;
  const writers = new Map<string, string>();
  for (const { name, files } of branches)
    for (const file of files) {
      const other = writers.get(file);
      const advice = 'Give them different files, or lead them to a tripleoctagon, which keeps the best.';
      if (other) throw new QanatError('tool', `The branches '${other}' and '${name}' both changed ${file}. ${advice}`);
      writers.set(file, name);
    }
  const diff = branches.map((branch) => branch.diff).join('');
  if (diff !== '') await runTool(apply, { ...scope, pipe: diff });
}

function allFailed({ name }: NodeStep, branches: BranchEnd[], updates = {}): Omit<NodeEnd, 'text'> {
  const { message = '', ...first } = branches[0]?.fault ?? { kind: 'rejected' as const };
  const fault = { ...first, message: `Every branch before '${name}' failed. The first: ${message}` };
  return { status: 'fail', fault, report: { outcome: 'fail', updates } };
}
