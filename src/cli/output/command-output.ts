import { fstatSync } from 'node:fs';
import type { Run } from '../../client/run.ts';
import { type ErrorKind, type Fault, messageOf, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { ClosedRun } from '../../protocol/result.ts';
import { exact, type Text } from '../../render/text.ts';
import { diskFullError, isDiskFull } from '../../system/files.ts';
import { say, write } from './streams.ts';

/** What a command has to say. With `--json`, `status` and `data` are the object on stdout. */
export interface CommandOutput {
  status: ClosedRun['status'] | 'started' | 'running' | 'waiting';
  data: object;
  /** For stdout, without `--json`. */
  text?: Text;
  /** Unless given, it follows from `status` and the error's kind. */
  exit?: number;
  /** Called once stdout has taken all of the output, or has turned out to be closed. */
  after?(received: boolean): Promise<void>;
}

const EXIT_CANCELLED = 130;
const EXIT_CODES: Partial<Record<ErrorKind, number>> = { invalid: 2, setup: 3, cancelled: EXIT_CANCELLED };
/** Kinds that may arise before a run as well as in it. */
const REFUSALS: ErrorKind[] = ['denied', 'limit'];

/** A result as it goes to stdout: a string as it is, anything else as JSON. */
export function resultText(output: Json): Text {
  const text = typeof output === 'string' ? output : JSON.stringify(output, null, process.stdout.isTTY ? 2 : 0);
  return exact(text.endsWith('\n') ? text : `${text}\n`);
}

export function failure(error: unknown): CommandOutput {
  if (process.env.QANAT_DEBUG) console.error(error);
  const known = isDiskFull(error) ? diskFullError((error as NodeJS.ErrnoException).path ?? process.cwd()) : error;
  const fault: Fault =
    known instanceof QanatError
      ? known.fault
      : { kind: 'setup', message: `${messageOf(error)}\nThis was not expected. QANAT_DEBUG=1 shows where it arose.` };
  return { status: 'error', data: { error: fault } };
}

/** Says so if a result has stars for a secret. In a file of its own it would pass for the data, so there it is refused. */
function noticeMasked(output: CommandOutput): CommandOutput {
  const { masked } = output.data as { masked?: string[] };
  if (masked === undefined || output.exit !== undefined) return output;
  const [stdout, stderr] = [fstatSync(1), fstatSync(2)];
  const isRefused = output.status === 'ok' && stdout.isFile() && stdout.ino !== stderr.ino;
  const start = isRefused
    ? 'error: The run succeeded, but its result is not written to the file. It'
    : 'warning: The result';
  say(
    `${start} holds the secret ${masked.join(', ')}, which Qanat prints as ***. To save it whole, write it in a step.`,
  );
  return isRefused ? { ...output, text: '', exit: 1 } : output;
}

/** Prints the output and gives the exit code. This is the one place where a command's error is printed. */
export async function deliver(given: CommandOutput, json: boolean): Promise<number> {
  const output = json ? given : noticeMasked(given);
  const { status, data, text = '' } = output;
  const { error, run_id } = data as { error?: Fault; run_id?: string };
  // An output with its own exit code only reports on a failure, as `status` does.
  if (error && output.exit === undefined) {
    const { faultText } = await import('./fault.ts');
    say(faultText(error, run_id));
  }
  const trouble = await write(process.stdout, json ? exact(`${JSON.stringify({ status, data })}\n`) : text);
  const lost = trouble !== undefined && !['EPIPE', 'ECONNRESET', 'EIO'].includes(trouble.code ?? '');
  if (lost) say(`error: Cannot write to stdout: ${trouble.message}`);
  await output.after?.(trouble === undefined).catch((cause) => say(`warning: ${messageOf(cause)}`));
  await write(process.stderr, '');

  if (lost) return 3;
  if (output.exit !== undefined) return output.exit;
  if (status === 'cancelled') return EXIT_CANCELLED;
  if (!error) return 0;
  // Only a run that was admitted has `usage`.
  const nothingRan = REFUSALS.includes(error.kind) && !('usage' in data && data.usage);
  return EXIT_CODES[nothingRan ? 'invalid' : error.kind] ?? 1;
}

/** Its pages in the dashboard and in Temporal's Web UI, where they are known. Neither link holds a token. */
export const linksOf = ({ dashboardUrl, url }: Run): string[] =>
  [dashboardUrl, url].filter((link) => link !== undefined);
