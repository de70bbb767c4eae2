/**
 * The secrets of answer links. Each follows from the workspace's key and its question, so none is written down. The run
 * holds only a digest, so a dashboard on any machine can check a link without that key.
 */
import { createHmac } from 'node:crypto';
import { answerPath } from '../../client/answer-link.ts';
import { dashboardUrlOf } from '../../client/connection/endpoint.ts';
import { unreadable } from '../../common/masks.ts';
import type { Settings } from '../../project/settings.ts';
import { readServerRecord } from '../../project/state.ts';
import type { AnswerLink, RunContext } from '../../protocol/effects.ts';
import { LINK_SECRET_PREFIX } from '../../protocol/messages.ts';
import { sha256 } from '../../system/hash.ts';
import type { Workspace } from '../workspace.ts';
import { keysOf } from './encryption.ts';

const SECRET_CHARS = 40;
const NO_ADDRESS =
  'question.url needs `ui.public_url` in qanat.yaml: the address at which people reach `qanat ui --listen`.';

/** Adds the secrets of the run's open questions, which are then masked and put back like any other. */
export function withAnswerLinks(settings: Settings, run: RunContext, { project, hasDaemon }: Workspace): Settings {
  const names = run.secrets.filter((name) => name.startsWith(LINK_SECRET_PREFIX));
  if (names.length === 0) return settings;
  const secretOf = (name: string) =>
    createHmac('sha256', keysOf(project).links).update(`${run.journal} ${name}`).digest('hex').slice(0, SECRET_CHARS);
  const { config, env } = settings;
  const public_url = config.ui.public_url ?? (hasDaemon ? dashboardUrlOf(readServerRecord(project)) : undefined);
  return {
    ...settings,
    config: { ...config, ui: { public_url } },
    env: { ...env, ...Object.fromEntries(names.map((name) => [name, secretOf(name)])) },
  };
}

export function answerLink(run: RunContext, { config, env }: Settings, name: string): AnswerLink {
  const secret = env[name] as string;
  const base = config.ui.public_url;
  return { url: base ? base + answerPath(run.id, secret) : unreadable(NO_ADDRESS), digest: sha256(secret) };
}
