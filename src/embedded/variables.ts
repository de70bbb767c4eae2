import { AMBIENT } from '../activities/sandbox/environment.ts';
import { findProject, type Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';

type Values = Settings['env'];

/**
 * The variables that the embedded worker goes by, in memory only. A step sees one only if the project names it, so the
 * daemon keeps whatever a command brings and need not read every pipeline to learn which ones those are.
 */
export class Variables {
  readonly values: Record<string, string | undefined>;
  /** Its settings hold the env file's variables and no others. */
  readonly #bare: Project;
  #envFile?: Values;

  constructor(root: string, values: Values) {
    this.values = { ...values };
    this.#bare = findProject(root, { env: {} });
  }

  /**
   * Takes a terminal's values. One that it lacks is kept, until the env file gets a new value for it. PATH and the like
   * describe the terminal: unless the project names them, they are replaced as a whole, and never under a live run.
   */
  async update(terminal: Values, isBusy: () => Promise<boolean>): Promise<void> {
    const settings = await this.#bare.settings().catch(() => undefined);
    for (const [name, value] of Object.entries(settings?.env ?? {}))
      if (this.#envFile && this.#envFile[name] !== value) delete this.values[name];
    this.#envFile = settings?.env ?? this.#envFile;

    const ambient = AMBIENT.filter((name) => !settings?.config.shell.env.includes(name));
    for (const [name, value] of Object.entries(terminal)) if (!ambient.includes(name)) this.values[name] = value;
    const changed = ambient.filter((name) => terminal[name] !== this.values[name]);
    if (changed.length > 0 && !(await isBusy())) for (const name of changed) this.values[name] = terminal[name];
  }

  /** Takes what a killed daemon held, where nothing newer is known. */
  inherit(older: Values): void {
    for (const [name, value] of Object.entries(older)) if (!AMBIENT.includes(name)) this.values[name] ??= value;
  }
}
