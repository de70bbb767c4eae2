import { Command, CommanderError } from 'commander';
import { QanatError } from '../common/errors.ts';
import { shellWord } from '../common/text.ts';
import { isFile } from '../project/file-names.ts';
import { VERSION } from '../system/installation.ts';
import type { CliCommand } from './command.ts';
import { COMMANDS } from './commands/index.ts';
import type { CommandOutput } from './output/command-output.ts';

const EXAMPLES = ['qanat run pipelines/report.yaml -i since=v1.2', 'qanat run --help'];

/** Parses the command line and runs the command that it names. */
export async function dispatch(args: string[]): Promise<CommandOutput> {
  let printed = '';
  let output: CommandOutput | undefined;
  const print = (text: string) => {
    printed += text;
  };
  const program = new Command('qanat')
    .description('Run YAML and DOT pipelines on Temporal, with every side effect happening exactly once.')
    .version(VERSION)
    .option('--json', 'print exactly one JSON object on stdout')
    .addHelpText('after', examplesText(EXAMPLES))
    .enablePositionalOptions()
    .configureOutput({ writeOut: print, writeErr: print })
    .exitOverride();

  const named = args.find((arg) => !arg.startsWith('-') && arg !== 'help');
  for (const [name, [summary, load]] of Object.entries(COMMANDS)) {
    const command = program.command(name).description(summary);
    if (name !== named) continue;
    const { examples, declare, run } = (await load()).default as CliCommand<unknown[]>;
    declare?.(command);
    command
      .option('--json', 'print exactly one JSON object on stdout')
      .addHelpText('after', examplesText(examples))
      .action(async () => {
        output = await run(...command.processedArgs, command.optsWithGlobals());
      });
  }

  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) throw usageError(error, printed, args, named);
    if (error.code === 'commander.version') return { status: 'ok', data: { version: VERSION }, text: printed };
  }
  return output ?? { status: 'ok', data: { help: printed }, text: printed };
}

function usageError({ code, message }: CommanderError, printed: string, args: string[], named = ''): QanatError {
  if (code === 'commander.help') return new QanatError('invalid', `Name a command.\n\n${printed.trimEnd()}`);
  const help = Object.hasOwn(COMMANDS, named) ? `qanat ${named} --help` : 'qanat --help';
  const pair = code === 'commander.excessArguments' && named === 'run' && args.find(isBarePair);
  const advice =
    (code === 'commander.unknownCommand' && isFile(named) && `To run it: qanat run ${shellWord(named)}`) ||
    (pair && `Each input takes its own -i, as in: -i ${shellWord(pair)}`) ||
    `See \`${help}\`.`;
  return new QanatError('invalid', `${message.replace(/^error: /, '')}\n${advice}`);
}

const isBarePair = (arg: string, at: number, args: string[]) =>
  /^\w+=/.test(arg) && !['-i', '--input'].includes(args[at - 1] ?? '');

const examplesText = (examples: string[]) => `\nExamples:\n${examples.map((line) => `  ${line}`).join('\n')}`;
