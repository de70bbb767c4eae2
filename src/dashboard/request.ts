import type { Context } from 'hono';
import * as z from 'zod';
import { QanatError } from '../common/errors.ts';

export function checked<T>(shape: z.ZodType<T>, given: unknown): T {
  const { success, data, error } = shape.safeParse(given);
  if (success) return data;
  throw new QanatError('invalid', `The request is wrong:\n${z.prettifyError(error)}`);
}

export async function bodyOf<T>({ req }: Context, shape: z.ZodType<T>): Promise<T> {
  return checked(shape, await req.json().catch(() => undefined));
}

/** What was typed into a form, by field. */
export const typedFields = z.record(z.string(), z.string());
