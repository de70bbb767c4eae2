import { own } from '../../common/json.ts';
import { HOLE, requireIntegers, type ScanState, type Word } from './scan.ts';

export const ASSIGNMENT = /^([A-Za-z_]\w*)\+?=/;

/** Programs that run the command in their arguments, with those of their options that take a value. */
const WRAPPERS: Record<string, RegExp> = {
  builtin: /^$/,
  busybox: /^$/,
  command: /^$/,
  env: /^-[uC]$/,
  exec: /^-a$/,
  nice: /^-n$/,
  nohup: /^$/,
  setsid: /^$/,
  stdbuf: /^-[ioe]$/,
  sudo: /^-[ugCDhp]$/,
  time: /^-[fo]$/,
  timeout: /^-[sk]$/,
  xargs: /^-[aEdILnPs]$/,
};
const MAX_WRAPPERS = 20;

const SHELL = /^(sh|[bd]?ash|[kz]sh|\.|source)$/;
const INTERPRETER = /^(python[\d.]*|node|perl|ruby)$/;
const INLINE_CODE_OPTION = /^(-[a-z]*[ceE]|-p|--eval|--print)$/;
const DECLARATION = /^(export|readonly|local|declare|typeset)$/;
const SETS_ITS_ARGUMENTS = /^(read|getopts|mapfile|readarray|let|unset)$/;

/** Notes what one simple command does with data: runs it, does arithmetic on it, or keeps it in a variable. */
export function traceCommand(words: Word[], state: ScanState, wrappers = 0): 'runs its input' | undefined {
  const start = words.findIndex((word) => !ASSIGNMENT.test(word.text));
  for (const word of start < 0 ? words : words.slice(0, start)) assign(word, state);
  const [program, ...args] = start < 0 ? [] : words.slice(start);
  if (!program) return;
  const name = program.text.slice(program.text.lastIndexOf('/') + 1);
  const runs = (code: (Word | undefined)[]) => {
    if (code.some((word) => word?.tainted)) state.untrusted = true;
  };
  const following = (option: RegExp) => args.filter((_, index) => option.test(args[index - 1]?.text ?? ''));

  state.programs.add(program.text);
  noteAssignments(name, args, state);
  runs(wrappers < MAX_WRAPPERS ? [program] : words);
  if (own(WRAPPERS, name) && wrappers < MAX_WRAPPERS) {
    return traceCommand(unwrap(name, args), state, wrappers + 1);
  }
  if (SHELL.test(name)) {
    const script = afterOptions(args, /^[-+][a-z]*[oO]$/);
    const options = args.slice(0, args.length - script.length);
    runs(options);
    if (options.some((word) => /^-[a-z]*s/.test(word.text)) || /^(\/dev\/stdin)?$/.test(script[0]?.text ?? '')) {
      return 'runs its input';
    }
    runs(script.slice(0, 1));
    if (script[0]) state.programs.add(asPath(script[0]));
  } else if (/^(eval|alias|trap|unset)$/.test(name)) runs(args);
  else if (INTERPRETER.test(name)) {
    const operands = afterOptions(args, INLINE_CODE_OPTION);
    const options = args.slice(0, args.length - operands.length);
    if (operands[0] && !options.some(({ text }) => /^-m?$/.test(text) || INLINE_CODE_OPTION.test(text)))
      state.programs.add(asPath(operands[0]));
    runs(options.filter((_, index) => INLINE_CODE_OPTION.test(options[index - 1]?.text ?? '')));
  } else if (name === 'find') runs(following(/^-(exec|ok)(dir)?$/));
  // Bash evaluates a subscript in the name of a variable, so a name is code too.
  else if (name === 'read') runs(afterOptions(args, /^-[a-z]*[dinNptu]$/));
  else if (/^(printf|test|\[\[?)$/.test(name)) runs(following(/^-v$/));
  else if (DECLARATION.test(name)) declare(args, state);
  else if (name === 'let') args.forEach(requireIntegers);
  else if (name === 'for' || name === 'select') remember(args[0]?.text ?? '', args.slice(2), state);
  else if (name === 'set') remember('@', args, state);

  if (name === '[[') {
    args.forEach((word, index) => {
      if (/^-(eq|ne|[lg][te])$/.test(word.text)) [args[index - 1], args[index + 1]].forEach(requireIntegers);
    });
  }
}

/** Any argument of these builtins may be taken for a name, since a name too many only hides a variable from a check. */
function noteAssignments(program: string, args: Word[], { names }: ScanState): void {
  if (/^(\.|source|eval)$/.test(program)) names.sourced = true;
  const sets = DECLARATION.test(program) || SETS_ITS_ARGUMENTS.test(program);
  const takesOne = /^(for|select)$/.test(program) || (program === 'printf' && args[0]?.text === '-v');
  for (const { text, raw } of sets ? args : takesOne ? args.slice(0, program === 'printf' ? 2 : 1) : []) {
    const name = /^\w+/.exec(text)?.[0];
    if (name) names.assign(name, raw);
  }
}

/** A script is not looked for on PATH. */
const asPath = ({ text }: Word) => (text.includes('/') ? text : `./${text}`);

/** The command that a wrapper runs. */
function unwrap(name: string, args: Word[]): Word[] {
  if (name === 'command' && /^-[vV]$/.test(args[0]?.text ?? '')) return [];
  return afterOptions(args, WRAPPERS[name] as RegExp).slice(name === 'timeout' ? 1 : 0);
}

function afterOptions(args: Word[], takesValue: RegExp): Word[] {
  let index = 0;
  for (let word = args[0]; word && /^[-+{!]/.test(word.text); word = args[index]) {
    index += takesValue.test(word.text) ? 2 : 1;
  }
  return args.slice(index);
}

function declare(args: Word[], state: ScanState): void {
  const isInteger = args.some((word) => /^-[a-zA-Z]*i/.test(word.text));
  for (const word of args) {
    if (word.tainted && word.text.split('=')[0]?.includes(HOLE)) state.untrusted = true;
    if (isInteger) requireIntegers(word);
    assign(word, state);
  }
}

function assign(word: Word, state: ScanState): void {
  const name = ASSIGNMENT.exec(word.text)?.[1];
  if (name) remember(name, [word], state);
}

function remember(name: string, values: Word[], state: ScanState): void {
  const tainted = values.some((word) => word.tainted);
  // A branch may skip a later assignment, so a variable that has held data always counts as holding data.
  if (tainted) state.variables.set(name, { raw: '', text: HOLE, slots: values.flatMap((word) => word.slots), tainted });
}
