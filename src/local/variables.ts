import type { Settings } from '../project/settings.ts';

type Values = Settings['env'];

/** What describes a terminal and not a project. Every command of a run gets these without naming them. */
const AMBIENT = /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|(HTTPS?|ALL|NO)_PROXY)$/i;

/**
 * The variables that the embedded worker goes by, in memory only. A step sees one only if the project names it, so the
 * daemon keeps whatever a command brings and need not read every pipeline to learn which ones those are.
 */
export class Variables {
  readonly values: Record<string, string | undefined>;

  constructor(handedOver: Values, own: Values) {
    this.values = { ...own, ...handedOver };
  }

  /** Takes a terminal's values. Its PATH and the like replace the last one's too, but not under a live run. */
  async update(terminal: Values, isBusy: () => Promise<boolean>): Promise<void> {
    const names = Object.keys({ ...this.values, ...terminal });
    const changed = names.filter((name) => terminal[name] !== this.values[name]);
    const ambient = changed.filter((name) => AMBIENT.test(name));
    for (const name of changed) if (!AMBIENT.test(name)) this.values[name] = terminal[name] ?? this.values[name];
    if (ambient.length > 0 && !(await isBusy())) for (const name of ambient) this.values[name] = terminal[name];
  }

  /** Takes what a killed daemon held, where nothing newer is known. */
  inherit(older: Values): void {
    for (const [name, value] of Object.entries(older)) if (!AMBIENT.test(name)) this.values[name] ??= value;
  }
}
