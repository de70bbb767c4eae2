import { existsSync } from 'node:fs';
import type { Payload, StorageDriver, StorageDriverClaim } from '@temporalio/common';
import { QanatError } from '../../common/errors.ts';
import { formatBytes } from '../../common/limits.ts';
import type { Project } from '../../project/project.ts';
import type { Endpoint } from '../connection/endpoint.ts';
import { ParsedPayload, parsePayload, verify } from '../payloads/signature.ts';
import { ExternalStorage } from '../sdk.ts';
import { areaOf, configuredStore, DAY_PATTERN, defaultFolder, today } from './location.ts';
import { folderStore, type Store } from './store.ts';

export const DRIVER_NAME = 'qanat';

/** Moves large payloads to the project's storage, and leaves a claim (a reference) in the history. */
export class ValueStorage extends ExternalStorage {
  constructor(
    endpoint: Endpoint,
    project: Project,
    payloadSizeThreshold: number,
    isLarge: (payload: Payload) => boolean,
  ) {
    const driver = valueDriver(endpoint, project);
    super({
      drivers: [driver],
      payloadSizeThreshold,
      driverSelector: (_, payload) => (isLarge(payload) ? driver : null),
    });
  }

  /** Any driver name gives Qanat's driver, which checks the claim. An unknown name would block the run for ever. */
  override getDriver(): StorageDriver | null {
    return super.getDriver(DRIVER_NAME);
  }
}

/** Only a value's bytes are stored. Its signature is in the claim, as `seal`, so one copy serves every workflow. */
function valueDriver(endpoint: Endpoint, project: Project): StorageDriver {
  const area = areaOf(endpoint);
  const local = folderStore(defaultFolder(project));
  const inFlight = new Map<string, Promise<void>>();

  async function storeFor(data: Uint8Array): Promise<Store> {
    const configured = await configuredStore(project);
    if (configured || endpoint.signingKey || existsSync(local.place)) return configured ?? local;
    throw new QanatError(
      'limit',
      `${formatBytes(data.length)} is more than fits in a Temporal payload, and no worker reads this folder. ` +
        'Set `storage` in qanat.yaml to the folder or S3 bucket that the workers use.',
    );
  }

  async function store(payload: Payload): Promise<StorageDriverClaim> {
    const { body: data, summary, signature } = parsePayload(payload, endpoint.signingKey);
    const claimData = { ...summary, day: today(), seal: signature };
    const key = `${area}/${claimData.day}/${claimData.sha256}`;
    const put = async () => (await storeFor(data)).put(key, data);
    if (!inFlight.has(key))
      inFlight.set(
        key,
        put().finally(() => inFlight.delete(key)),
      );
    await inFlight.get(key);
    return { claimData };
  }

  async function retrieve({ claimData }: StorageDriverClaim): Promise<Payload> {
    const { encoding = '', sha256 = '', day = '', seal: signature = '' } = claimData;
    const wellFormed = DAY_PATTERN.test(day) && /^[\da-f]{64}$/.test(sha256);
    if (endpoint.signingKey && !(wellFormed && verify(endpoint.signingKey, signature, { encoding, sha256 }))) return {};
    if (!wellFormed) throw new QanatError('setup', 'A payload refers to external storage that Qanat did not write.');

    // The project's own folder comes first: it needs no configuration, and holds what was stored before there was any.
    const key = `${area}/${day}/${sha256}`;
    let source = local;
    let data = await source.get(key);
    if (!data) {
      source = (await configuredStore(project)) ?? local;
      data = await source.get(key);
    }
    if (!data)
      throw new QanatError(
        'setup',
        `A large value of this run is not in ${source.place} (${key}). Clients and workers need the same ` +
          '`storage` in qanat.yaml, or the same project folder.',
      );
    const parsed = new ParsedPayload(encoding, data);
    if (parsed.summary.sha256 !== sha256)
      throw new QanatError('setup', `The value ${key} in ${source.place} is damaged. Restore it from a backup.`);
    return parsed.withSignature(signature);
  }

  return {
    name: DRIVER_NAME,
    type: 'qanat.values',
    store: ({ limiter }, payloads) => Promise.all(payloads.map((each) => limiter.permit(each, () => store(each)))),
    retrieve: ({ limiter }, claims) => Promise.all(claims.map((each) => limiter.permit(each, () => retrieve(each)))),
  };
}
