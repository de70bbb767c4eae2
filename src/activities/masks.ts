/** Takes a run's secrets out of the results of its effects, and puts them back into the inputs of later ones. */
import { createHmac, scryptSync } from 'node:crypto';
import { mapText } from '../common/json.ts';
import {
  MASK_PATTERN,
  type Mask,
  maskText,
  notWhole,
  replaceMasks,
  STARS,
  unreadable,
  withoutTags,
} from '../common/masks.ts';
import { memoise } from '../common/memoise.ts';
import type { Settings } from '../project/settings.ts';
import type { RunContext } from '../protocol/effects.ts';
import { namedSecrets, type Spelt, spell, spellings } from './secrets.ts';

/** Who wrote the text in which a secret was found. What a model wrote itself is no secret from untrusted code. */
type Origin = 'step' | 'model';

/** Where a value is going. */
export interface Destination {
  untrusted: boolean;
  /** The text of the file that it replaces. */
  file?: string;
}

/** The workspaces of a portable run share no key. A slow hash then makes a tag of little use for guessing a password. */
export const slowKeyOf = memoise((secret) => scryptSync(secret, 'qanat mask', 32));

const count = (text: string, part: string) => text.split(part).length - 1;

export class Masks {
  private readonly secrets: Map<string, string>;
  private readonly chain: string;
  private readonly key?: Buffer;
  private known?: (Spelt & { name: string; secret: string })[];

  constructor({ run, settings }: { run: RunContext; settings: Settings }) {
    this.secrets = namedSecrets(settings, run.secrets);
    this.chain = (run.chain ?? run).journal;
    this.key = settings.maskKey;
  }

  /** Longest first, so that a secret that contains another leaves no remainder. */
  private get forms() {
    this.known ??= [...this.secrets]
      .flatMap(([name, secret]) => spellings(secret).map((spelt) => ({ ...spelt, name, secret })))
      .sort((a, b) => b.text.length - a.text.length);
    return this.known;
  }

  /** Puts a mask in the place of each secret. A mask that was there already is not the worker's, and loses its tag. */
  apply<T>(value: T, origin: Origin): T {
    if (this.secrets.size === 0) return value;
    const inText = (text: string) => {
      const found = this.forms.filter((form) => text.includes(form.text));
      if (found.length === 0) return withoutTags(text);
      const literals = found.map((form) => form.text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
      return text.replace(new RegExp([MASK_PATTERN.source, ...literals].join('|'), 'g'), (match) => {
        const form = found.find((each) => each.text === match);
        return form
          ? maskText({ ...form, alphabet: alphabetOf(form), tag: this.tag(form.secret, origin) })
          : withoutTags(match);
      });
    };
    const numbers = this.forms.filter((form) => String(Number(form.text)) === form.text);
    return mapText(value, inText, (number) => {
      const form = numbers.find(({ text }) => Number(text) === number);
      return form
        ? unreadable(`A number in a step's result is the secret ${form.name}, so it cannot be used.`)
        : number;
    });
  }

  /** Puts the secret in the place of each mask, or fails if it may not go there. */
  restore<T>(value: T, to: Destination): T {
    return mapText(value, (text) => replaceMasks(text, (mask) => this.secretFor(mask, to)));
  }

  /** Fails if the new text of a file has stars in place of a secret. A model may have shortened a mask to that. */
  checkNoStars(before: string, after: string): void {
    if (count(after, STARS) <= count(before, STARS)) return;
    const lost = this.forms.find((form) => count(after, form.text) < count(before, form.text));
    if (lost === undefined) return;
    throw notWhole(
      `This would put ${STARS} where the file holds the secret ${lost.name}. Keep each ⟦…⟧ as it was read.`,
    );
  }

  /** Whether a secret is among these bytes, in an encoding that a step may name. */
  areIn(bytes: Buffer): boolean {
    const encodings = ['utf8', 'latin1', 'utf16le'] as const;
    // Without its last byte, UTF-16 is found in either byte order.
    const encoded = (text: string) =>
      encodings.map((encoding) => Buffer.from(text, encoding).subarray(0, encoding === 'utf16le' ? -1 : undefined));
    return this.forms.some(({ text }) => encoded(text).some((form) => bytes.includes(form)));
  }

  /** The start of a text. It ends before a secret that the cut would divide, since half of one is not masked. */
  cut(text: string, length: number): string {
    const starts = this.forms.map((form) => text.indexOf(form.text, length - form.text.length + 1));
    const divided = starts.find((start) => start >= 0 && start < length);
    return divided === undefined ? text.slice(0, length) : this.cut(text, divided);
  }

  private secretFor(mask: Mask, { untrusted, file }: Destination): string {
    const secret = this.secrets.get(mask.name);
    const text = secret === undefined ? undefined : spell(secret, mask);
    const refuse = (why: string) => notWhole(`The step's input holds the value of the secret ${mask.name}, ${why}`);
    if (secret !== undefined && text !== undefined) {
      if (file?.includes(text) || mask.tag === this.tag(secret, 'model')) return text;
      if (mask.tag === this.tag(secret, 'step')) {
        if (!untrusted) return text;
        throw refuse('which untrusted code never gets. Pass the data in a file, or leave that value out of it.');
      }
    }
    if (mask.tag === undefined)
      throw refuse('in text that a model or another outside source wrote. That can go only into a file that holds it.');
    throw refuse('as it was in another run or before it changed. Run the step that gave it again: qanat retry --from.');
  }

  private tag(secret: string, origin: Origin): string {
    const hmac = this.key ? createHmac('sha256', this.key).update(secret) : createHmac('sha256', slowKeyOf(secret));
    return hmac.update(`${origin} ${this.chain}`).digest('hex').slice(0, 8);
  }
}

function alphabetOf({ text, secret }: Spelt & { secret: string }): string {
  if (/[\r\n]/.test(secret)) return 'm';
  if (text !== secret) return 'l';
  return /^([\d.-]+|true|false|null)$/.test(text) ? 'd' : /^\w+$/.test(text) ? 'w' : 'l';
}
