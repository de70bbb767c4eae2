/** The HTTP headers that qanat.yaml gives to a service. */
import { z } from 'zod';

/** As with every key that ends in `_env`, the variable is a secret. */
const fromVariable = z.strictObject({
  value_env: z.string().regex(/^[A-Za-z_][A-Za-z0-9_]*$/, 'expected the name of an environment variable'),
});

const literal = z
  .string()
  .regex(/^[\t -~]*$/, 'expected one line of ASCII text')
  .refine((text) => !text.includes('${'), 'qanat.yaml does not expand variables. Write {value_env: VARIABLE}');

export const headersSchema = z
  .record(
    z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'expected the name of an HTTP header'),
    z.union([literal, fromVariable], {
      error: 'expected a text, or {value_env: VARIABLE}',
    }),
  )
  .describe('HTTP headers. Give a secret as {value_env: VARIABLE}');

export type HeaderSettings = z.infer<typeof headersSchema>;

export function headerVariables(headers: HeaderSettings = {}): string[] {
  return Object.values(headers).flatMap((value) => (typeof value === 'string' ? [] : value.value_env));
}

/** The headers to send, with their names in lower case. `read` gives the value of a variable. */
export function resolveHeaders(headers: HeaderSettings | undefined, read: (name: string) => string) {
  const entries = Object.entries(headers ?? {}).map(([name, value]): [string, string] => [
    name.toLowerCase(),
    (typeof value === 'string' ? value : read(value.value_env)).trim(),
  ]);
  return Object.fromEntries(entries);
}
