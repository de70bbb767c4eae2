import type { Outcome } from '../../protocol/effects.ts';
import type { Reply } from '../../protocol/model.ts';
import { addSpend, NO_SPEND, type Spend, type StepUsage } from '../../protocol/result.ts';
import { usage } from '../trace.ts';

/** By path: all attempts at a step share its entry in the run's usage. */
const entries = new Map<string, StepUsage>();

/** What one conversation has spent and changed. The run's usage learns of it at once, so a failure loses nothing. */
export class Account {
  private spend = NO_SPEND;
  private readonly files = new Set<string>();

  constructor(private readonly step: string) {}

  add({ spend, files = [], result, reused }: Outcome): void {
    for (const file of files) this.files.add(file);
    // An earlier run paid for what is reused.
    if (spend && reused === undefined) {
      this.spend = addSpend(this.spend, spend);
      const entry = this.entry();
      Object.assign(entry, addSpend(entry, spend));
      entry.model = (result as Reply | undefined)?.message.model ?? entry.model;
    }
    const entry = entries.get(this.step);
    if (entry) entry.files_modified = [...new Set([...entry.files_modified, ...this.files])];
  }

  total(): { spend: Spend; files: string[] } {
    return { spend: this.spend, files: [...this.files] };
  }

  private entry(): StepUsage {
    let entry = entries.get(this.step);
    if (!entry) {
      entry = { step: this.step, model: '', ...NO_SPEND, files_modified: [] };
      entries.set(this.step, entry);
      usage.push(entry);
    }
    return entry;
  }
}
