/** Which variables a command expects to find in its environment. In doubt, a variable does not count. */
import { memoise } from '../../common/memoise.ts';
import { parseExpression } from '../expression/parse.ts';
import type { ShellStep } from '../plan.ts';
import { variantsOf } from './check.ts';
import { HOLE, Scan, ScanState, Unreadable } from './scan.ts';
import { readScript } from './shell-parser.ts';

/** Every shell sets these, or ignores what it inherits. */
const OF_ANY_SHELL = /^(_|IFS|PWD|OLDPWD|PPID|OPTIND|OPTARG|LINENO|PS[1-4]|RANDOM|SECONDS|SHLVL|REPLY)$/;
const OF_BASH = /^(BASH\w*|E?UID|GROUPS|HOSTNAME|(HOST|MACH|OS)TYPE|PIPESTATUS|FUNCNAME|SHELLOPTS|MAPFILE)$/;
const SHELL_LINE = /^#!.*[ /](sh|[bd]?ash|[kz]sh)(\s|$)/;

interface Reads {
  names: string[];
  /** It runs data as code, which makes it untrusted. */
  runsData: boolean;
}

/** The variables that a step's command reads, and that neither the command, its `env` nor the shell sets. */
export function variablesRead({ command, env = {}, strict }: ShellStep): Reads {
  const scripts =
    'value' in command
      ? [command.value]
      : variantsOf(parseExpression(command.expr)).map((parts) =>
          parts.map((part) => ('code' in part ? part.code : HOLE)).join(''),
        );
  const found = scripts.map((script) => {
    const { names, runsData } = readsOf(script);
    const isBash = strict || /^#!.*bash/.test(script);
    return { names: names.filter((name) => !(isBash && OF_BASH.test(name))), runsData };
  });
  const names = [...new Set(found.flatMap(({ names }) => names))].filter((name) => !Object.hasOwn(env, name));
  return { names, runsData: found.some(({ runsData }) => runsData) };
}

/** What one script reads, and the `programs` that it names. Those of another language than the shell's name none. */
export const readsOf = memoise((script): Reads & { programs: string[] } => {
  const state = new ScanState();
  try {
    if (!script.startsWith('#!') || SHELL_LINE.test(script)) readScript(new Scan(script, state), false);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { names: [], runsData: false, programs: [...state.programs] };
  }
  const names = state.names.inherited().filter((name) => !OF_ANY_SHELL.test(name));
  return { names, runsData: state.untrusted, programs: [...state.programs] };
});
