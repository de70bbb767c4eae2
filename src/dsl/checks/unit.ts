import type { Diagnostic } from '../../common/errors.ts';
import { allSteps, topSteps } from '../analysis/walk.ts';
import { Findings, type Misspelling } from '../load/findings.ts';
import type { Definition } from '../load/source.ts';
import type { Pipeline, Step } from '../plan.ts';

export type Place = Parameters<Definition['locate']>;

/** A definition as one launch sees it. Definitions are cached, so what this launch finds is kept apart from them. */
export class Unit {
  /** All of them, at any depth. */
  readonly steps: Step[];
  readonly findings: Findings;

  constructor(
    readonly definition: Definition,
    readonly pipeline: Pipeline,
  ) {
    this.steps = allSteps(topSteps(pipeline));
    this.findings = new Findings(definition.source);
  }

  error(place: Place, message: string, misspelling?: Misspelling): void {
    this.report('error', place, message, misspelling);
  }

  warn(place: Place, message: string, misspelling?: Misspelling): void {
    this.report('warning', place, message, misspelling);
  }

  report(severity: Diagnostic['severity'], place: Place, message: string, misspelling?: Misspelling): void {
    if (this.findings.isFull(severity)) return;
    this.findings.add(severity, this.definition.locate(...place), message, misspelling);
  }
}
