import { AMBIENT } from '../activities/sandbox/environment.ts';
import { findProject, type Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';

type Values = Settings['env'];

/**
 * The embedded worker's environment variables, kept only in memory. The daemon keeps all that a command sends, so that
 * it need not read every pipeline. A step still sees only those that the project names.
 */
export class Variables {
  readonly values: Record<string, string | undefined>;
  /** Its settings hold the env file's variables and no others. */
  readonly #envFileOnly: Project;
  #envFile?: Values;

  constructor(root: string, values: Values) {
    this.values = { ...values };
    this.#envFileOnly = findProject(root, { env: {} });
  }

  /**
   * Takes a terminal's values. A variable that the terminal lacks keeps its value until the env file changes it.
   * Variables such as PATH describe the terminal. Unless the project names them, they are replaced together, and only
   * while no run is open.
   */
  async update(terminal: Values, isBusy: () => Promise<boolean>): Promise<void> {
    const settings = await this.#envFileOnly.settings().catch(() => undefined);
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
