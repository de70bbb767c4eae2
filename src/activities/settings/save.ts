/** Checks the settings of a launch against its plan, and turns them into what admission saves of them. */
import { randomBytes } from 'node:crypto';
import { QanatError } from '../../common/errors.ts';
import { type JsonMap, own } from '../../common/json.ts';
import { isPortable, secretsNamed } from '../../dsl/analysis/plan-facts.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { Config } from '../../project/config/schema.ts';
import { readEnvFile } from '../../project/env-file.ts';
import type { Project } from '../../project/project.ts';
import { digestOf } from '../../project/variables.ts';
import type { RunRequest } from '../../protocol/request.ts';
import type { Fingerprint, SavedSettings, SecretSource, Snapshot } from '../../protocol/settings.ts';
import type { Workspace } from '../workspace.ts';
import { unpassedVariables } from './check-commands.ts';
import { checkRetryVariables } from './check-retry.ts';
import { encrypt } from './encryption.ts';
import type { Launch } from './launch.ts';
import { fingerprintOf } from './lost-secret.ts';
import { isOfTheMachine, mayBeSecret, savedNames, secretTest, usedNames } from './names.ts';

const DIGEST_DIGITS = 8;
/** Anything shorter is not masked either. */
const MIN_FINGERPRINT_LENGTH = 4;
/** The sections in which people paste keys, as an argument or in a URL. */
const WITH_ADDRESSES = ['models', 'mcp_servers', 'web'];

interface Subject {
  plan: Plan;
  journal: string;
  /** The workspace that it belongs to. */
  home: string;
}

export async function admitSettings(
  workspace: Workspace,
  launch: Launch,
  request: RunRequest,
  { plan, journal, home }: Subject,
): Promise<SavedSettings> {
  const { project } = workspace;
  const { config, env } = launch.settings;
  const used = usedNames(config, plan);
  const lost = [...used, 'PATH'].filter((name) => launch.lost.includes(name));
  if (lost.length > 0) {
    const cause = 'the embedded worker held them only in memory, and it stopped before this run began';
    throw new QanatError(
      'setup',
      `The variables of the launching terminal (${lost.join(', ')}) are lost: ${cause}. Launch it again.`,
    );
  }

  // A test that has nothing `real` runs no command.
  if (request.terminal && request.real?.length !== 0)
    refuseErrors(await unpassedVariables(plan, request.terminal.names, () => config));
  await checkRetryVariables(workspace, launch, request, plan);

  const mayMove = home !== workspace.id || isPortable(plan);
  const snapshot = snapshotOf(project, launch, secretsNamed(plan));
  // With the digests of a secret, however short, a reader of several histories could test guesses at it.
  const digests = used
    .filter((name) => !Object.hasOwn(snapshot.secrets, name))
    .map((name) => [name, digestOf(journal, name, own(env, name)).slice(0, DIGEST_DIGITS)]);
  return {
    encrypted: encrypt(project, snapshot),
    shared: mayMove ? sharedPart(snapshot, config) : undefined,
    digests: Object.fromEntries(digests),
  };
}

/** The sections that are left out are the worker's own business, or are already part of the plan. */
export function sectionsOf({ triggers: _t, webhooks: _w, storage: _s, validators: _v, ...sections }: Config): JsonMap {
  return sections as JsonMap;
}

function snapshotOf({ root }: Project, { settings, given, heldAs, byWorker }: Launch, named: string[]): Snapshot {
  const salt = randomBytes(8).toString('hex');
  const snapshot: Snapshot = { config: sectionsOf(settings.config), values: {}, secrets: {}, salt, heldAs, byWorker };
  const fingerprints: Record<string, Fingerprint> = {};
  const isSecret = secretTest(settings, named);
  // A value of the env file may refer to a variable of the launcher. It then belongs to the launcher too.
  const file = readEnvFile(root, settings.config.env_file);
  const sourceOf = (name: string, value: string): SecretSource => {
    const isGiven = own(given, name) !== undefined;
    if (!isGiven && (!heldAs || own(file, name) === value)) return 'file';
    return heldAs ? { digest: digestOf(salt, name, value) } : 'worker';
  };
  for (const name of savedNames(settings.config, named)) {
    const value = own(settings.env, name);
    if (!isSecret(name)) snapshot.values[name] = value ?? null;
    else if (value !== undefined) {
      snapshot.secrets[name] = sourceOf(name, value);
      if (value.length >= MIN_FINGERPRINT_LENGTH) fingerprints[name] = fingerprintOf(salt, name, value);
    }
  }
  return { ...snapshot, fingerprints };
}

/** What is left out, another workspace must have itself. A value in doubt is replaced by its digest. */
function sharedPart({ config, values, secrets, byWorker }: Snapshot, whole: Config): Snapshot {
  const sections = Object.entries(config).filter(
    ([key, section]) => !(WITH_ADDRESSES.includes(key) && mayBeSecret(key, JSON.stringify(section))),
  );
  const salt = randomBytes(8).toString('hex');
  const shared: Snapshot = { config: Object.fromEntries(sections), values: {}, secrets: {}, salt, byWorker };
  for (const name of Object.keys(secrets)) if (!isOfTheMachine(name, whole)) shared.secrets[name] = 'either';
  for (const [name, value] of Object.entries(values)) {
    if (isOfTheMachine(name, whole)) continue;
    if (value === null || !mayBeSecret(name, value)) shared.values[name] = value;
    else shared.secrets[name] = { digest: digestOf(salt, name, value).slice(0, DIGEST_DIGITS) };
  }
  return shared;
}
