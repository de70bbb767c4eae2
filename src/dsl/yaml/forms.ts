/** A form describes one value of a YAML definition. It reads that value, and gives editors its JSON Schema. */
import * as z from 'zod';
import { nearest } from '../../common/text.ts';
import type { YamlNode } from './node.ts';
import type { Reader } from './reader.ts';
import { checkShape, describe, unknownKey } from './shape.ts';

const COMMA = 'Inside braces a comma ends a value, so put quotes around a value that has one.';

export interface Form<T> {
  shape(): z.ZodType;
  /** Gives undefined after reporting a mistake. `label` names the place in messages. */
  read(node: YamlNode, reader: Reader, label: string): T | undefined;
  /** Takes the place of a wrong or missing value, so that the mistakes after it are found too. */
  placeholder?: T;
  /** The key may be an `!expr`. It then reads as undefined, and `computedOf` takes the expression. */
  isComputable?: true;
}

type RequiredForm<T> = Form<T> & { placeholder: T };

type Keys = Record<string, Form<unknown>>;
export type Values<K extends Keys> = {
  [Key in keyof K]: K[Key] extends RequiredForm<infer T> ? T : K[Key] extends Form<infer T> ? T | undefined : never;
};

export function required<T>(form: Form<T>, placeholder: NoInfer<T>): RequiredForm<T> {
  return { ...form, placeholder };
}

/** Adds the help that an editor shows. */
export function about<F extends Form<unknown>>(form: F, description: string): F {
  return { ...form, shape: () => form.shape().describe(description) };
}

/** Checks or converts the value that a form has read. */
export function refine<T, U>(form: Form<T>, next: (value: T, ...at: Parameters<Form<T>['read']>) => U | undefined) {
  const read: Form<U>['read'] = (...at) => {
    const value = form.read(...at);
    return value === undefined ? undefined : next(value, ...at);
  };
  return { shape: form.shape, read } satisfies Form<U>;
}

/** A value without tags that fits a zod shape. */
export function literal<T>(shape: z.ZodType<T>): Form<T> {
  return {
    shape: () => shape,
    read: (node, reader, label) =>
      reader.isUntagged(node, label) ? checkShape(shape, node, reader.findings, label) : undefined,
  };
}

export function listOf<T>(item: Form<T>, least: 0 | 1 = 0): Form<T[]> {
  return {
    shape: () => z.array(item.shape()).min(least),
    read(node, reader, label) {
      if (!node.items) return reader.error(node, `${label} must be a list, not ${describe(node.value)}.`);
      if (node.items.length < least) return reader.error(node, `${label} must not be empty.`);
      return node.items.map((each) => item.read(each, reader, `An item of ${label}`)).filter((v) => v !== undefined);
    },
  };
}

/** A mapping whose keys the author chooses, in the order written. */
export function entriesOf<T>(value: Form<T>, least: 0 | 1 = 0): Form<[string, T][]> {
  return {
    shape: () => z.record(z.string(), value.shape()).meta({ minProperties: least }),
    read(node, reader, label) {
      if (!node.entries) return reader.error(node, `${label} must be a mapping, not ${describe(node.value)}.`);
      if (node.entries.size < least) return reader.error(node, `${label} must not be empty.`);
      return [...node.entries]
        .map(([key, entry]) => [key, value.read(entry.node, reader, `'${key}'`) ?? value.placeholder])
        .filter((entry): entry is [string, T] => entry[1] !== undefined);
    },
  };
}

export function recordOf<T>(value: Form<T>, least: 0 | 1 = 0): Form<Record<string, T>> {
  return refine(entriesOf(value, least), (entries) => Object.fromEntries(entries));
}

/** A mapping with fixed keys. `refused` has the message for each key that is known and not allowed. */
export function mapping<K extends Keys>(keys: K, refused = new Map<string, string>()): Form<Values<K>> {
  const forms = new Map(Object.entries(keys));
  const shapeOf = (form: Form<unknown>) => ('placeholder' in form ? form.shape() : form.shape().optional());
  return {
    shape: () => z.strictObject(Object.fromEntries([...forms].map(([key, form]) => [key, shapeOf(form)]))),
    read(node, reader, label) {
      const { entries } = node;
      if (!entries) {
        const example = [...forms.keys()][0];
        return reader.error(
          node,
          `Expected a mapping for ${label}, such as {${example}: …}, not ${describe(node.value)}.`,
        );
      }
      const values: Record<string, unknown> = {};
      for (const [key, entry] of entries) {
        const form = forms.get(key);
        if (form) values[key] = form.read(entry.node, reader, `'${key}'`);
        else if (!reader.findings.isFull()) {
          const message = entry.isBare ? `'${key}' is not a key. ${COMMA}` : unknownKey(key, label, [...forms.keys()]);
          reader.findings.error(entry.keyStart, refused.get(key) ?? message);
          // Report a misspelt key once. Do not also report the intended key, or the store that it sets, as missing.
          const [meant] = nearest(key, [...forms.keys()]);
          if (meant && !entries.has(meant)) values[meant] = meant === 'output' ? entry.node.text : undefined;
        }
      }
      for (const [key, form] of forms) {
        if (!('placeholder' in form)) continue;
        if (!Object.hasOwn(values, key))
          reader.findings.error(node.keyStart ?? node.start, `The key '${key}' is missing from ${label}.`);
        values[key] ??= form.placeholder;
      }
      return values as Values<K>;
    },
  };
}

/** A plan is plain JSON, in which a key that has no value is absent. */
export function compact<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, each]) => each !== undefined)) as T;
}
