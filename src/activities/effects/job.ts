import { clip } from '../../common/text.ts';
import type { RemoteCall } from '../../protocol/activities.ts';
import { type Effect, type EffectCall, keyParts, LARGE_STDIN, type Outcome } from '../../protocol/effects.ts';
import { sha256 } from '../../system/hash.ts';
import { Journal, nameOf, runFolder } from '../journal/journal.ts';
import { shellPerformer } from '../shell/performer.ts';
import { toolPerformer } from '../tools/performer.ts';
import type { Workspace } from '../workspace.ts';
import { answerPerformer, decisionPerformer, validationPerformer } from './answer.ts';
import { type EffectContext, inputHash, type Performer } from './performer.ts';

const INPUT_CHARS = 400;

/** One effect on its way through a worker. */
export interface Job extends RemoteCall {
  workspace: Workspace;
  journal: Journal;
  name: string;
  performer: Performer<Effect>;
  /** A large stdin has been replaced by its digest. */
  effect: Effect;
  /** What is known of the outcome before any work. */
  blank: Outcome;
  context: EffectContext;
  abort: AbortController;
}

/** Names the effect and finds its performer, its journal and its context. Nothing is begun. */
export async function jobFor(workspace: Workspace, request: RemoteCall): Promise<Job> {
  const { run, call } = request;
  const { project, tools, client } = workspace;
  const { effect, stdin } = withoutLargeStdin(call);
  const performer = await performerOf(effect);
  const journal = Journal.of(project.stateDir, run.journal);
  const id = sha256(`${run.journal} ${call.key}`);
  const blank: Outcome = {
    key: call.key,
    step: call.step,
    type: effect.type,
    id: id.slice(0, 16),
    label: call.label,
    print: inputHash(effect.type, performer.input(effect)),
    lineage: call.lineage || undefined,
    input: clip(performer.describe(effect), INPUT_CHARS),
    ms: 0,
    passes: call.passes,
    stdin,
  };
  const abort = new AbortController();
  const context: EffectContext = {
    run,
    root: project.root,
    runDir: runFolder(project.stateDir, run.journal),
    settings: await workspace.settings(),
    tools,
    client,
    effectId: id.slice(0, 32),
    idempotencyKey: sha256(JSON.stringify([run.journal, call.step, keyParts(call).turn, blank.print])).slice(0, 32),
    signal: abort.signal,
    notes: {
      read: (note) => journal.read(`${nameOf(note)}.note`),
      write: (note, value) => journal.replace(`${nameOf(note)}.note`, JSON.stringify(value)),
    },
  };
  return { ...request, workspace, journal, name: nameOf(call.key), performer, effect, blank, context, abort };
}

async function performerOf({ type }: Effect): Promise<Performer<Effect>> {
  if (type === 'model') return (await import('../model/performer.ts')).modelPerformer;
  return {
    shell: shellPerformer,
    tool: toolPerformer,
    answer: answerPerformer,
    decision: decisionPerformer,
    validation: validationPerformer,
  }[type];
}

function withoutLargeStdin({ effect, stdin }: EffectCall): { effect: Effect; stdin?: string } {
  if (effect.type !== 'shell' || (stdin === undefined && effect.stdin.length < LARGE_STDIN)) return { effect };
  const digest = stdin ?? sha256(effect.stdin);
  return { effect: { ...effect, stdin: `(large: ${digest})` }, stdin: digest };
}
