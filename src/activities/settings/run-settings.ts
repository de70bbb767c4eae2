/** Gives each effect the settings of its own run. */
import { awaitAdmission } from '../../client/inspect/admission.ts';
import { messageOf } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { memoise } from '../../common/memoise.ts';
import { isPortable } from '../../dsl/analysis/plan-facts.ts';
import { type Config, configSchema } from '../../project/config/schema.ts';
import { readEnvFile } from '../../project/env-file.ts';
import type { Settings } from '../../project/settings.ts';
import {
  definedVariables,
  digestOf,
  FORMAT_1_VARIABLES,
  recallVariables,
  type Variables,
  WORKER_VARIABLES,
} from '../../project/variables.ts';
import type { RunContext } from '../../protocol/effects.ts';
import type { SavedSettings, SecretSource, Snapshot } from '../../protocol/settings.ts';
import { savedAdmission } from '../admission/admit.ts';
import type { Workspace } from '../workspace.ts';
import { withAnswerLinks } from './answer-links.ts';
import { decrypt, keysOf } from './encryption.ts';
import { holdsSecret } from './lost-secret.ts';
import { sectionsOf } from './save.ts';

/** What is known of a run is read again after this, so that nothing of a closed run stays in memory. */
const KEEP_MS = 60_000;

/** It reads the env file, so that each use gets the secrets that are in it now. */
type Reader = () => Settings | Promise<Settings>;

/** Parsing gives a default to each key that a later release adds. Runs of one qanat.yaml share the result. */
const parseConfig = memoise((json): Config => ({ ...configSchema.parse(JSON.parse(json)), triggers: [] }));

export class RunSettings {
  private readonly readers = new Map<string, Promise<Reader>>();

  constructor(private readonly workspace: Workspace) {}

  async of(run: RunContext): Promise<Settings> {
    let reader = this.readers.get(run.journal);
    if (!reader) {
      reader = this.load(run);
      this.readers.set(run.journal, reader);
      const forget = () => this.readers.delete(run.journal);
      reader.then(() => setTimeout(forget, KEEP_MS).unref(), forget);
    }
    const settings = withAnswerLinks(await (await reader)(), run, this.workspace);
    return run.model === undefined ? settings : { ...settings, defaultModel: run.model };
  }

  private async load(run: RunContext): Promise<Reader> {
    const { project, client } = this.workspace;
    // The journal of a workspace to which the run has moved has no admission.
    const admission = run.format && (savedAdmission(project, run) ?? (await awaitAdmission(client, run.id)));
    if (!admission?.settings) return this.withoutSaved();
    const read = await this.withSaved(admission.settings);
    if (isPortable(admission.plan)) return read;
    return () => ({ ...read(), maskKey: keysOf(project).masks });
  }

  private async withSaved(saved: SavedSettings): Promise<() => Settings> {
    const { project } = this.workspace;
    const snapshot = decrypt(project, saved.encrypted);
    if (snapshot) return this.readerOf(snapshot, {});

    const current = await this.workspace.settings();
    if (!saved.shared)
      return () => ({ ...current, lost: { PATH: `only another folder has the key to this run's settings` } });
    const config = { ...sectionsOf(current.config), ...saved.shared.config };
    return this.readerOf({ ...saved.shared, config }, project.variables);
  }

  /** A run of format 1 uses the files as they are now. */
  private async withoutSaved(): Promise<Reader> {
    const { project, hasDaemon } = this.workspace;
    const held = hasDaemon ? await recallVariables(project, FORMAT_1_VARIABLES) : undefined;
    return async () => {
      const { config, env } = await this.workspace.settings();
      return { config, env: { ...env, ...held?.variables } };
    };
  }

  /** @param machine the variables to use where the snapshot says nothing. */
  private async readerOf(snapshot: Snapshot, machine: Variables): Promise<() => Settings> {
    const { project } = this.workspace;
    const config = parseConfig(JSON.stringify(snapshot.config));
    const held = await this.heldSecrets(snapshot, config);
    const values = Object.fromEntries(
      Object.entries(snapshot.values).map(([name, value]) => [name, value ?? undefined]),
    );
    const known = { ...definedVariables(machine), ...values };

    return () => {
      const { file, problem = `it is no longer in ${config.env_file}` } = this.envFile(
        config,
        snapshot.heldAs ? {} : project.variables,
      );
      const env: Record<string, string | undefined> = { ...file, ...known };
      const lost: Record<string, string> = {};
      for (const [name, source] of Object.entries(snapshot.secrets)) {
        env[name] = own(held, name) ?? find(name, source, snapshot.salt, project.variables, file);
        if (env[name] === undefined) lost[name] = source === 'file' ? problem : whyLost(snapshot);
      }
      const marks = Object.entries(snapshot.fingerprints ?? {}).filter(([name]) => Object.hasOwn(lost, name));
      const lostSecretIn = (text: string) =>
        marks.find(([name, mark]) => holdsSecret(text, snapshot.salt, name, mark))?.[0];
      return { config, env, lost, ...(marks.length > 0 && { lostSecretIn }) };
    };
  }

  /** The secrets that came from a terminal. The same value from any other source will do, as after `qanat down`. */
  private async heldSecrets({ secrets, salt, heldAs }: Snapshot, config: Config): Promise<Record<string, string>> {
    const found: Record<string, string> = {};
    for (const id of heldAs ? [heldAs, WORKER_VARIABLES, FORMAT_1_VARIABLES] : []) {
      const wanted = Object.entries(secrets).filter(
        ([name, source]) => typeof source === 'object' && !own(found, name),
      );
      if (wanted.length === 0) break;
      const variables = (await recallVariables(this.workspace.project, id))?.variables ?? {};
      const { file } = this.envFile(config, variables);
      for (const [name, source] of wanted) {
        const value = find(name, source, salt, variables, file);
        if (value !== undefined) found[name] = value;
      }
    }
    return found;
  }

  /** A file that cannot be read stops only the steps that need one of its secrets. */
  private envFile({ env_file }: Config, variables: Variables): { file: Variables; problem?: string } {
    try {
      return { file: readEnvFile(this.workspace.project.root, env_file, variables) };
    } catch (error) {
      return { file: {}, problem: messageOf(error).replace(/\.$/, '') };
    }
  }
}

function find(
  name: string,
  source: SecretSource,
  salt: string,
  worker: Variables,
  file: Variables,
): string | undefined {
  const [ofWorker, inFile] = [own(worker, name), own(file, name)];
  if (typeof source === 'string') return { file: inFile, worker: ofWorker, either: ofWorker ?? inFile }[source];
  return [ofWorker, inFile].find((value) => digestOf(salt, name, value).startsWith(source.digest));
}

function whyLost({ heldAs }: Snapshot): string {
  return heldAs
    ? 'it came from a terminal, so it was kept only in memory, and the embedded worker has stopped since'
    : 'this worker does not have the value that the run was launched with';
}
