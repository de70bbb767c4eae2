/** A command gets only some of a terminal's variables. Any other would read as empty, so such a command is refused. */
import type { Diagnostic } from '../../common/errors.ts';
import { walkPlan } from '../../dsl/analysis/plan-facts.ts';
import { variablesRead } from '../../dsl/command/variables.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { Config } from '../../project/config/schema.ts';
import { CONFIG_FILE } from '../../project/file-names.ts';
import { basicEnvironment } from '../sandbox/environment.ts';

/** Qanat gives a command these itself. */
const SET_BY_QANAT = [
  'HOME',
  'TMPDIR',
  'XDG_CACHE_HOME',
  'npm_config_cache',
  'GOMODCACHE',
  'GOCACHE',
  'QANAT_IDEMPOTENCY_KEY',
];

/**
 * @param terminal the names of the variables that the launching terminal has.
 * @param readConfig is called only if a command reads one of them, because qanat.yaml is slow to load.
 */
export async function unpassedVariables(
  plan: Plan,
  terminal: readonly string[],
  readConfig: () => Config | Promise<Config>,
): Promise<Diagnostic[]> {
  const diagnostics: Diagnostic[] = [];
  for (const { step, pipeline } of walkPlan(plan)) {
    if (step.kind !== 'shell') continue;
    const reads = variablesRead(step);
    const wanted = reads.names.filter((name) => terminal.includes(name) && !SET_BY_QANAT.includes(name));
    if (wanted.length === 0) continue;

    const config = await readConfig();
    const said = step.untrusted ?? pipeline.untrustedCommands;
    const untrusted = Boolean(said || step.afterWrite || pipeline.untrusted || reads.runsData);
    const basic = basicEnvironment({ config, env: Object.fromEntries(wanted.map((name) => [name, ''])) }, untrusted);
    const names = wanted.filter(
      (name) => !Object.hasOwn(basic, name) && (untrusted || !config.shell.env.includes(name)),
    );
    if (names.length === 0) continue;
    const message = untrusted ? forUntrusted(names, step.afterWrite) : forTrusted(names, config);
    diagnostics.push({ severity: 'error', file: pipeline.file, ...step.at, message });
  }
  return diagnostics;
}

const reading = (names: string[]) =>
  `The command reads ${names.map((name) => `$${name}`).join(', ')}, which this terminal has and the command would not get`;

function forTrusted(names: string[], { shell }: Config): string {
  const line = `shell: {env: [${[...shell.env, ...names].join(', ')}]}`;
  return `${reading(names)}. Add to ${CONFIG_FILE}: \`${line}\`. Or set it in the step's \`env\`.`;
}

function forUntrusted(names: string[], afterWrite?: string): string {
  const why = afterWrite
    ? `it can run after ${afterWrite} has written files, so it is untrusted`
    : 'it is untrusted code';
  const advice = "Pass the value as an input, through the step's `env`.";
  return `${reading(names)}: ${why}, and does not get \`shell.env\`. ${advice}`;
}
