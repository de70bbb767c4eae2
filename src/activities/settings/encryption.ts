import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Project } from '../../project/project.ts';
import { ownerKey } from '../../project/state.ts';
import type { Snapshot } from '../../protocol/settings.ts';

const CIPHER = 'aes-256-gcm';
const IV_BYTES = 12;
const TAG_BYTES = 16;

type Keys = Record<'settings' | 'masks' | 'links', Buffer>;

const keys = new WeakMap<Project, Keys>();

/** The workspace's key for each purpose. */
export function keysOf(project: Project): Keys {
  const derive = (purpose: string) => createHmac('sha256', ownerKey(project)).update(purpose).digest();
  const known = keys.get(project) ?? { settings: derive('settings'), masks: derive('masks'), links: derive('links') };
  keys.set(project, known);
  return known;
}

export function encrypt(project: Project, snapshot: Snapshot): string {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv(CIPHER, keysOf(project).settings, iv);
  const body = [cipher.update(deflateRawSync(JSON.stringify(snapshot))), cipher.final()];
  return Buffer.concat([iv, cipher.getAuthTag(), ...body]).toString('base64');
}

/** Undefined if another workspace encrypted it. */
export function decrypt(project: Project, encrypted: string): Snapshot | undefined {
  const bytes = Buffer.from(encrypted, 'base64');
  const cipher = createDecipheriv(CIPHER, keysOf(project).settings, bytes.subarray(0, IV_BYTES));
  cipher.setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
  const body = cipher.update(bytes.subarray(IV_BYTES + TAG_BYTES));
  try {
    cipher.final();
  } catch {
    return undefined;
  }
  return JSON.parse(inflateRawSync(body).toString());
}
