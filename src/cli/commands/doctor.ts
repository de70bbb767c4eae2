import { messageOf } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { findProject } from '../../project/project.ts';
import { table } from '../../render/layout.ts';
import { green, red, yellow } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { type Check, checksFor, type Finding } from '../health.ts';

const MARKS = { ok: green('✓'), warning: yellow('!'), error: red('✗') };

export default {
  examples: ['qanat doctor', 'qanat doctor --json'],
  async run() {
    const checks = await Promise.all((await checksFor(findProject())).map(examine));
    const rows = checks.flatMap(({ name, state, message }) =>
      message.split('\n').map((line, at) => (at === 0 ? [MARKS[state], name, line] : ['', '', line])),
    );
    const failed = checks.filter(({ state }) => state === 'error').map(({ name }) => name);
    if (failed.length === 0) return { status: 'ok', data: { checks }, text: table(rows) };
    const error = { kind: 'setup', message: `${plural(failed.length, 'check')} failed: ${failed.join(', ')}.` };
    return { status: 'error', data: { checks, error }, text: table(rows), exit: 3 };
  },
} satisfies CliCommand<[]>;

async function examine([name, check]: Check): Promise<{ name: string } & Finding> {
  try {
    return { name, ...(await check()) };
  } catch (error) {
    return { name, state: 'error', message: messageOf(error) };
  }
}
