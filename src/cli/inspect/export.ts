/** `qanat status RUN --export DIR`: a run as files. */
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatConversation } from '../../client/inspect/conversation.ts';
import type { Run } from '../../client/run.ts';
import { messageOf, QanatError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { FORMATS } from '../../render/formats.ts';
import { paint } from '../../render/paint.ts';
import { sketch } from '../../render/sketch.ts';
import { sha256 } from '../../system/hash.ts';
import type { CommandOutput } from '../output/command-output.ts';
import { reportOf } from './step-report.ts';

const MAX_NAME = 200;

export async function exportRun(run: Run, folder: string): Promise<CommandOutput> {
  const now = await run.status();
  const [{ plan, input }, steps] = await Promise.all([run.definition(), run.steps()]);
  const picture = paint(sketch(plan), steps);

  const write = (file: string, content: unknown) => {
    if (content === undefined) return;
    mkdirSync(dirname(join(folder, file)), { recursive: true });
    writeFileSync(join(folder, file), typeof content === 'string' ? content : `${JSON.stringify(content, null, 2)}\n`);
  };
  if (guarded(folder, () => existsSync(folder) && readdirSync(folder).length > 0)) {
    throw new QanatError('invalid', `${folder} is not empty, and nothing is overwritten. Name a new folder.`);
  }
  guarded(folder, () => {
    write('summary.json', now);
    write('input.json', input);
    write('plan.json', plan);
    write('graph.dot', FORMATS.dot(picture));
    for (const step of steps) {
      const { output, result: _result, stderr, conversation, ...facts } = reportOf(step);
      const own = join('steps', folderName(step.step));
      write(join(own, 'status.json'), facts);
      write(join(own, typeof output === 'string' ? 'output.txt' : 'output.json'), output);
      write(join(own, 'stderr.txt'), stderr || undefined);
      write(join(own, 'conversation.txt'), conversation && `${formatConversation(conversation)}\n`);
    }
  });
  const text = `Wrote ${plural(steps.length, 'step')} of ${run.id} to ${folder}\n`;
  return { status: now.status, data: { run_id: run.id, folder, steps: steps.length }, text, exit: 0 };
}

/** A path holds names that users chose, and must stay one name in one folder. */
function folderName(step: string): string {
  const name = step.replace(/[%/\\\p{Cc}]/gu, encodeURIComponent);
  if (Buffer.byteLength(name) <= MAX_NAME) return name;
  return `${[...name].slice(0, MAX_NAME / 5).join('')}~${sha256(step).slice(0, 16)}`;
}

function guarded<T>(folder: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new QanatError('setup', `Cannot write to ${folder}: ${messageOf(error)}`);
  }
}
