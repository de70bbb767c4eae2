/** On a shared server any user of the machine can start a workflow, with a request of their own or one that they copied. */
import { mkdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { isUnsigned, PLAIN_CLIENT_REFUSAL } from '../../protocol/unsigned.ts';
import { ignoreErrno } from '../../system/files.ts';
import { sha256 } from '../../system/hash.ts';
import type { Execution } from '../invocation.ts';
import type { Workspace } from '../workspace.ts';

export function refuseUnsigned({ isShared }: Workspace, request: unknown): void {
  if (isShared && isUnsigned(request)) throw new QanatError('denied', PLAIN_CLIENT_REFUSAL);
}

/** Lets a request start one run. So it cannot be sent again, and its run cannot be reset to its start. */
export function refuseRepeat(
  { isShared, project }: Workspace,
  { nonce }: RunRequest,
  { id, journal }: Execution,
): void {
  if (!isShared) return;
  const folder = join(project.stateDir, 'admitted');
  const claim = join(folder, sha256(JSON.stringify([id, nonce])).slice(0, 32));
  mkdirSync(folder, { recursive: true });
  ignoreErrno(['EEXIST'], () => symlinkSync(journal, claim));
  if (readlinkSync(claim) !== journal)
    throw new QanatError('denied', 'This request has started a run before. Use `qanat run` or `qanat retry`.');
}
