import { mkdirSync } from 'node:fs';
import type { DataConverter, Payload } from '@temporalio/common';
import type { Project } from '../../project/project.ts';
import { openState } from '../../project/state.ts';
import { packageFile } from '../../system/installation.ts';
import { type Endpoint, signingKeyOf } from '../connection/endpoint.ts';
import { ValueStorage } from '../storage/driver.ts';
import { defaultFolder } from '../storage/location.ts';
import { sealingCodec } from './codec.ts';

/** Above this, a worker keeps a value out of history. */
const OFFLOAD_BYTES = 16 * 1024;
/** Up to this, a run's order and result stay in history, where a client in any language can read them. */
const READABLE_BYTES = 1_500_000;
/** Temporal's limit of 2 MB, less room for what travels with a value. */
const PAYLOAD_BYTES = 1_900_000;
const RESULT_PREFIX = Buffer.from('{"run_id":');

export interface ConverterOptions {
  /** Given by a worker: whether every worker that may need a value can read the storage now. */
  offload?: () => boolean;
}

/** How every Qanat client and worker turns values into payloads: sealed, and stored apart when they are large. */
export function dataConverter(endpoint: Endpoint, project: Project, { offload }: ConverterOptions = {}): DataConverter {
  const signingKey = signingKeyOf(endpoint, project);
  if (offload) {
    // Its liveness tells clients in this folder that a worker reads it.
    openState(project);
    mkdirSync(defaultFolder(project), { recursive: true });
  }
  const inlineBytes = (payload: Payload) => {
    if (!offload) return READABLE_BYTES;
    if (!offload()) return PAYLOAD_BYTES;
    return isResult(payload) ? READABLE_BYTES : OFFLOAD_BYTES;
  };
  const isLarge = (payload: Payload) => (payload.data?.length ?? 0) > inlineBytes(payload);
  return {
    payloadConverterPath: packageFile('dist/protocol/payload-converter.cjs'),
    payloadCodecs: [sealingCodec(signingKey)],
    externalStorage: new ValueStorage({ ...endpoint, signingKey }, project, OFFLOAD_BYTES, isLarge),
  };
}

function isResult({ data }: Payload): boolean {
  return !!data && RESULT_PREFIX.equals(data.subarray(0, RESULT_PREFIX.length));
}
