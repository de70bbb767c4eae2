import { QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { LIMITS } from '../../common/limits.ts';
import { didYouMean } from '../../common/text.ts';
import { parseExpression } from '../expression/parse.ts';
import { ExpressionSyntaxError } from '../expression/syntax.ts';
import type { Findings, Misspelling } from '../load/findings.ts';
import type { Includes } from '../load/source.ts';
import type { Expression, Pipeline, Step } from '../plan.ts';
import { STEP_FORMS } from '../steps/index.ts';
import { compact } from './forms.ts';
import { descend, offsetWithin, type YamlNode } from './node.ts';
import { Schemas } from './schemas.ts';
import { describe } from './shape.ts';
import { NO_STEP, type StepForm } from './step-form.ts';

const TAG_PLACES = {
  '!expr':
    'It must be the whole of a tool argument, a command, an env value, stdin, cwd, timeout, model, max_parallel or rate.',
  '!secret': 'It must be the whole of a tool argument or an env value.',
  '!file': 'It must be the whole of a prompt, a message, system or a command.',
};

/** The state of reading one file, which every form shares. */
export class Reader {
  readonly schemas = new Schemas(this);
  /** The mapping that holds the keys of each step. */
  readonly bodies = new Map<Step | Pipeline, YamlNode>();
  private depth = 0;

  constructor(
    readonly findings: Findings,
    /** Whether the pipeline says `strict: true`. */
    readonly isStrict: boolean,
    private readonly includes: Includes,
  ) {}

  /** Gives undefined, so that a form can report a mistake and give up in one statement. */
  error(node: YamlNode, message: string, misspelling?: Misspelling): undefined {
    this.findings.error(node.start, message, misspelling);
  }

  isUntagged({ tagged }: YamlNode, label: string): boolean {
    if (tagged?.tag) this.error(tagged, `${label} cannot hold ${tagged.tag} here. ${TAG_PLACES[tagged.tag]}`);
    return !tagged;
  }

  /** The text of the file that a `!file` names. */
  include(node: YamlNode): string | undefined {
    const path = node.text?.trim();
    if (!path) return this.error(node, '!file takes the path of a file, such as prompts/review.md.');
    try {
      node.included = this.includes.read(path);
      return node.included.text;
    } catch (error) {
      if (!(error instanceof QanatError)) throw error;
      return this.error(node, error.message);
    }
  }

  /** The source, if it parses. */
  expression(source: string, node: YamlNode): Expression | undefined {
    try {
      parseExpression(source);
      return source;
    } catch (error) {
      if (!(error instanceof ExpressionSyntaxError)) throw error;
      this.findings.error(offsetWithin(node, error.offset, this.findings.source.text), error.message);
      return undefined;
    }
  }

  step(node: YamlNode): Step | undefined {
    const entries = [...(node.entries ?? [])];
    const head = entries.find(([key]) => formOf(key)) ?? entries[0];
    if (node.items) return this.error(node, 'Expected one step, not a list. To run several, write steps: [ … ].');
    if (!head)
      return this.error(node, `A step must be a mapping such as {shell: {command: …}}, not ${describe(node.value)}.`);
    if (this.depth > LIMITS.nesting) return this.error(node, `Steps are over the nesting limit of ${LIMITS.nesting}.`);

    const [kind, entry] = head;
    const body = kind === 'steps' ? node : entry.node;
    const form = formOf(kind);
    if (!form) this.reportKind(kind, entry.keyStart);
    else if (body !== node) for (const [key, { keyStart }] of entries) this.reportNeighbour(key, kind, keyStart);

    this.depth++;
    const read = form?.read(body, this, `${/^[aeiou]/.test(kind) ? 'an' : 'a'} ${kind} step`);
    this.depth--;
    // Even a step that is wrong sets its store, or each later read of it would be reported too.
    const output = read?.output ?? descend(body, ['output']).node.text ?? node.entries?.get('output')?.node.text;
    const step: Step = compact({ ...(read ?? NO_STEP), output, at: this.findings.source.position(entry.keyStart) });
    this.bodies.set(step, body);
    return step;
  }

  private reportKind(kind: string, offset: number): void {
    const kinds = Object.keys(STEP_FORMS);
    const hint = didYouMean(kind, kinds) || ` The kinds are ${kinds.join(', ')}.`;
    this.findings.error(offset, `Unknown step kind '${kind}'.${hint}`);
  }

  private reportNeighbour(key: string, kind: string, offset: number): void {
    if (key === kind) return;
    const advice = formOf(key)
      ? "A step has one kind: start the next with '- '."
      : `A step's keys go inside '${kind}'.`;
    this.findings.error(offset, `'${key}' is at the same level as '${kind}'. ${advice}`);
  }
}

function formOf(kind: string): StepForm | undefined {
  return own<StepForm>(STEP_FORMS, kind);
}
