import { join } from 'node:path';
import { z } from 'zod';
import { workRoot } from '../../sandbox/bounds.ts';
import { applyDiff } from '../../worktrees/apply.ts';
import { defineTool } from '../define.ts';

export const gitApply = defineTool({
  name: 'git__apply',
  description: "Applies a diff in git's format to the project, whole or not at all. Its paths start at the project.",
  input: z.strictObject({ diff: z.string().describe('An empty one changes nothing') }),
  // A call that was cut off finishes what it began. But a second call would not apply, so to a retry it is a write.
  idempotent: true,
  access: () => 'write',
  async run({ diff }, call) {
    const files = await applyDiff(diff, call);
    for (const name of files) call.changed(join(workRoot(call), name));
    return { files };
  },
});
