import { dirname, relative, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { withRows } from '../../common/table.ts';
import { preview } from '../../common/text.ts';
import type { Access, FileStamp, ToolEffect } from '../../protocol/effects.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import { checkConforms } from '../effects/performer.ts';
import type { Work } from '../effects/work.ts';
import { Masks } from '../masks.ts';
import { noteRead, stampOf } from '../reuse/files.ts';
import { boundsOf, commandBounds, ownFolderOf, workRoot } from '../sandbox/bounds.ts';
import { clearPlaceholders } from '../sandbox/mount-placeholders.ts';
import { mask, readSecrets, secretValues } from '../secrets.ts';
import type { Tool, ToolCall } from './define.ts';
import { agentLayers, checkAllowed, identityLayers } from './grants.ts';
import { withoutNullArguments } from './null-arguments.ts';

const DESCRIBED_CHARACTERS = 2000;

const isUntrusted = (effect: ToolEffect) => effect.untrusted === true || effect.grant !== undefined;

/** The permissions are checked again here: qanat.yaml may have changed, and a model may ask for anything. */
export async function permittedTool(
  { name, grant }: ToolEffect,
  { run, settings, tools }: EffectContext,
): Promise<Tool> {
  const layers = grant ? agentLayers(grant, run.launcher, settings) : identityLayers(run.launcher, settings);
  checkAllowed(tools.identify(settings, name), layers, settings);
  const tool = await tools.find(settings, name);
  if (tool) return tool;
  if (grant) throw new QanatError('denied', `There is no tool named ${name}.`);
  throw new QanatError(
    'setup',
    `This worker has no tool named ${name}. Give every worker of a project the same tools.`,
  );
}

/** A server that Qanat starts works in the project, and knows nothing of a worktree. */
function checkIsolated({ name, readOnly }: Tool, { settings }: EffectContext): void {
  const servers = Object.entries(settings.config.mcp_servers);
  if (readOnly || !servers.some(([server, { command }]) => command && name.startsWith(`${server}__`))) return;
  throw new QanatError('denied', `An isolated step cannot use ${name}: its MCP server could write in the project.`);
}

/** @param repeat as the step has it, which may be `idempotent` although the tool is not. */
function accessOf({ readOnly }: Tool, work: Work, repeat: Work['repeat']): Access {
  if (repeat === 'never') return 'write';
  return work.access ?? (readOnly ? 'read' : 'change');
}

/** Nobody but the run changes a file in `run.dir` or a worktree, so a retry need not look at it again. */
export function stampRead(path: string, context: EffectContext): FileStamp | undefined {
  const { root, runDir } = context;
  if (ownFolderOf(path, context) !== undefined) return undefined;
  const stamp = stampOf(root, relative(root, path));
  noteRead(dirname(runDir), stamp);
  return stamp;
}

export const toolPerformer: Performer<ToolEffect> = {
  input: ({ name, args, secrets = {}, cwd = null, variables }) => ({
    name,
    args,
    secrets,
    cwd,
    ...(variables && { variables }),
  }),

  describe: ({ name, args }) => `${name} ${preview(args, DESCRIBED_CHARACTERS)}`,

  async prepare(effect, context) {
    const { run, settings, signal, idempotencyKey } = context;
    const tool = await permittedTool(effect, context);
    if (context.worktrees) checkIsolated(tool, context);
    const files = new Set<string>();
    const call: ToolCall = {
      ...boundsOf(effect, context, 'tool'),
      untrusted: isUntrusted(effect),
      runId: run.id,
      signal,
      idempotencyKey,
      effectId: context.effectId,
      timeoutMs: effect.timeoutMs,
      maxBytes: run.maxValueBytes,
      boundsToRun: (argument) =>
        effect.computed?.includes(argument) ? { ...call, untrusted: true } : commandBounds(call, effect),
      mask: (text) => mask(text, secretValues(settings, run.secrets)),
      masks: new Masks(context),
      secrets: () => secretValues(settings, run.secrets),
      variables: { env: effect.variables?.env, secrets: readSecrets(settings, effect.variables?.secrets) },
      byModel: effect.grant !== undefined,
      changed: (path) => files.add(relative(workRoot(call), resolve(call.cwd, path))),
    };
    const args = effect.grant ? withoutNullArguments(effect.args, tool.inputSchema()) : effect.args;
    const work = await tool.prepare({ ...args, ...readSecrets(settings, effect.secrets) }, call);
    const repeat = effect.idempotent && work.repeat === 'never' ? 'safe' : work.repeat;
    const access = accessOf(tool, work, repeat);
    if ('command' in work) return { ...work, repeat, access };
    const perform = async () => {
      const read = access === 'file' ? stampRead(resolve(call.cwd, String(effect.args.path)), context) : undefined;
      const done = await work.run().catch((error: unknown) => {
        // A tool reports `in_doubt` when it sent a call and got no answer.
        if (repeat === 'never' || !(error instanceof QanatError) || error.kind !== 'in_doubt') throw error;
        return work.run().catch((again: unknown) => {
          throw again instanceof QanatError && again.kind === 'in_doubt'
            ? new QanatError('tool', again.message)
            : again;
        });
      });
      return { ...done, ...(files.size > 0 && { files: [...files] }), ...(read && { read }) };
    };
    return { repeat, access, run: perform };
  },

  checkResult({ schema }, result) {
    if (schema) checkConforms(schema, withRows(result));
  },

  async afterOutcome(effect, _outcome, { root }) {
    if (isUntrusted(effect) || effect.afterWrite || effect.computed?.length) await clearPlaceholders(root);
  },
};
