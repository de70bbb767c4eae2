import { AMBIENT } from '../activities/sandbox/environment.ts';
import type { Settings } from '../project/settings.ts';

type Values = Settings['env'];

/**
 * The variables that the embedded worker goes by, in memory only. A step sees one only if the project names it, so the
 * daemon keeps whatever a command brings and need not read every pipeline to learn which ones those are.
 */
export class Variables {
  readonly values: Record<string, string | undefined>;

  constructor(handedOver: Values, own: Values) {
    this.values = { ...own, ...handedOver };
  }

  /**
   * Takes a terminal's values, and keeps those that it lacks. PATH and the like describe the terminal and not the
   * project: unless they are `named`, they are replaced as a whole, and never under a live run.
   */
  async update(terminal: Values, named: string[], isBusy: () => Promise<boolean>): Promise<void> {
    const ambient = AMBIENT.filter((name) => !named.includes(name));
    for (const [name, value] of Object.entries(terminal)) if (!ambient.includes(name)) this.values[name] = value;
    const changed = ambient.filter((name) => terminal[name] !== this.values[name]);
    if (changed.length > 0 && !(await isBusy())) for (const name of changed) this.values[name] = terminal[name];
  }

  /** Takes what a killed daemon held, where nothing newer is known. */
  inherit(older: Values): void {
    for (const [name, value] of Object.entries(older)) if (!AMBIENT.includes(name)) this.values[name] ??= value;
  }
}
