/**
 * The files of `attach`. Each is read by an effect of its own, so a retry treats it as it does any file that was read.
 * Its bytes stay out of the history: a message has their digest, and the chain's scratch folder has a copy.
 */
import { constants, readFileSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { formatBytes } from '../../common/limits.ts';
import type { AttachmentEffect } from '../../protocol/effects.ts';
import type { Attachment } from '../../protocol/model.ts';
import { sha256 } from '../../system/hash.ts';
import type { EffectContext, Performer } from '../effects/performer.ts';
import type { Done } from '../effects/work.ts';
import { Masks } from '../masks.ts';
import { MEDIA_KINDS, mediaTypeOf } from '../media-types.ts';
import { boundsOf, ownFolderOf } from '../sandbox/bounds.ts';
import { withFile } from '../tools/files/content.ts';
import { withPath } from '../tools/files/locate.ts';
import { checkLauncherMay } from '../tools/grants.ts';
import { stampRead } from '../tools/performer.ts';
import type { Media } from './media.ts';

/** No provider takes more. Each model's own limits are checked before it is called. */
const MAX_BYTES = 40 * 1024 * 1024;

const copyOf = (digest: string, { runDir }: EffectContext) => join(dirname(runDir), 'attachments', digest);

async function attach(effect: AttachmentEffect, context: EffectContext): Promise<Done> {
  const masks = new Masks(context);
  const { path, cwd } = masks.restore({ path: effect.path, cwd: effect.cwd }, { untrusted: effect.untrusted === true });
  const bounds = boundsOf({ ...effect, cwd }, context, 'tool');
  const refuse = (why: string) => new QanatError('agent', `Cannot attach ${path}: ${why}.`);
  const place = resolve(bounds.cwd, path);
  const read = stampRead(place, context);
  const bytes = withPath(path, bounds, 'read', (real) =>
    withFile(real, (fd, size) => {
      if (size <= MAX_BYTES) return readFileSync(fd);
      throw refuse(
        `it is too large. It has ${formatBytes(size)}, and no provider takes over ${formatBytes(MAX_BYTES)}`,
      );
    }),
  );
  const mediaType = mediaTypeOf(bytes);
  if (!mediaType)
    throw refuse(`it is not ${MEDIA_KINDS}. To pass a text, read it with file__read and put it in the prompt`);
  if (masks.areIn(bytes)) throw refuse('it holds the value of a secret, which no model may see');

  const digest = sha256(bytes);
  await mkdir(dirname(copyOf(digest, context)), { recursive: true });
  // Steps that attach the same file write the same bytes, so none of them may empty it first.
  await writeFile(copyOf(digest, context), bytes, { flag: constants.O_WRONLY | constants.O_CREAT });
  const name = relative(ownFolderOf(place, context) ?? context.root, place);
  return { result: { name, mediaType, digest } satisfies Attachment, read };
}

export const attachmentPerformer: Performer<AttachmentEffect> = {
  input: ({ path, cwd = null }) => ({ path, cwd }),
  describe: ({ path }) => path,
  prepare(effect, context) {
    const { run, settings, tools } = context;
    checkLauncherMay(tools.identify(settings, 'file__read'), run.launcher, settings);
    return { repeat: 'free', run: () => attach(effect, context) };
  },
  checkResult() {},
};

/** The copy is gone if the run has moved, or if its chain had ended well. The file itself will do if it is the same. */
export async function loadAttachment({ name, mediaType, digest }: Attachment, context: EffectContext): Promise<Media> {
  for (const path of [copyOf(digest, context), resolve(context.root, name)]) {
    const bytes = await readFile(path).catch(() => undefined);
    if (bytes && sha256(bytes) === digest) return { name, mediaType, data: bytes.toString('base64') };
  }
  const advice = 'Run the step that attaches it again, with qanat retry --from.';
  throw new QanatError('agent', `${name} is no longer as it was when it was attached. ${advice}`);
}
