/** A retry must not do the rest of a run with other variables than its finished steps had. */
import { readOutcomes } from '../../client/inspect/history.ts';
import { QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { shellWord } from '../../common/text.ts';
import { secretsNamed } from '../../dsl/analysis/plan-facts.ts';
import type { Plan } from '../../dsl/plan.ts';
import { differingVariables } from '../../project/variables.ts';
import type { RunRequest } from '../../protocol/request.ts';
import type { Workspace } from '../workspace.ts';
import type { EarlierSettings, Launch } from './launch.ts';
import { keptInRetry, secretTest, usedNames } from './names.ts';

export async function checkRetryVariables(
  workspace: Workspace,
  launch: Launch,
  request: RunRequest,
  plan: Plan,
): Promise<void> {
  const { earlier, settings, kept, terminal } = launch;
  if (!earlier) return;
  const { config, env } = settings;
  const retry = `qanat retry ${shellWord(earlier.id)}`;
  const used = usedNames(config, plan).filter((name) => keptInRetry(name, config));
  const isSecret = secretTest(settings, secretsNamed(plan));
  const plain = used.filter((name) => !isSecret(name));

  const differs = (name: string) =>
    terminal
      ? Object.hasOwn(terminal, name) && terminal[name] !== kept[name]
      : request.terminal?.differs?.includes(name);
  const changed = plain.filter((name) => Object.hasOwn(kept, name) && differs(name));
  if (changed.length > 0) {
    const keep = `env ${changed.map((name) => `-u ${name} `).join('')}${retry}`;
    throw new QanatError(
      'stale',
      `This terminal has another value for ${changed.join(', ')} than the run ${earlier.id} had. ` +
        `To go on with the run's own, use \`${keep}\`. To use this terminal's, start a new run.`,
    );
  }

  const { snapshot } = earlier;
  if (!snapshot) return checkOtherWorkspace(earlier, launch, plain);

  // A command would read it as empty.
  const [missing] = used.filter((name) => Object.hasOwn(snapshot.secrets, name) && own(env, name) === undefined);
  if (missing !== undefined)
    throw new QanatError(
      'setup',
      `The run ${earlier.id} had the secret ${missing}, and a retry reads secrets afresh. ` +
        `Set it ${terminal ? 'in this terminal' : 'for the worker'} or in ${config.env_file}, then use \`${retry}\`.`,
    );

  const added = plain.filter((name) => own(snapshot.values, name) === null && own(env, name) !== undefined);
  if (added.length > 0 && request.reuse?.from === undefined) await checkNotRead(workspace, earlier, added);
}

/** Setting a variable that was forgotten is a fix, unless a finished command has done without it. */
async function checkNotRead({ client }: Workspace, { id }: EarlierSettings, names: string[]): Promise<void> {
  const read = new RegExp(`\\$\\{?(${names.join('|')})\\b`);
  for await (const { type, fault, input, step } of readOutcomes(client, id)) {
    const name = type === 'shell' && !fault && read.exec(input)?.[1];
    if (!name) continue;
    const retry = `qanat retry ${shellWord(id)}`;
    throw new QanatError(
      'stale',
      `${name} has a value now, and had none when ${step} read it in the run ${id}. ` +
        `To run that step again with it, use \`${retry} --from ${shellWord(step)}\`. Or unset ${name}, and use \`${retry}\`.`,
      { step },
    );
  }
}

/** This worker cannot read the run's values. It can only tell whether its own are the same. */
function checkOtherWorkspace({ id, journal, digests }: EarlierSettings, { settings }: Launch, names: string[]): void {
  const values = Object.fromEntries(names.map((name) => [name, own(settings.env, name)]));
  const changed = differingVariables(values, journal, digests);
  if (changed.length === 0) return;
  throw new QanatError(
    'stale',
    `The run ${id} had another value for ${changed.join(', ')} than the worker that took its retry, in another folder. ` +
      `Give all workers the run's value and use \`qanat retry ${shellWord(id)}\`, or start a new run.`,
  );
}
