import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import type { ErrorKind } from '../../src/common/errors.ts';
import { project, type TestProject } from './project.ts';

/**
 * The cases allow any implementation, so all but the `invalid` ones say only that there is an error. These are Qanat's:
 * the kind, and a word of the message that names the cause.
 */
const ERRORS: Record<string, [ErrorKind, string]> = {
  'shell: !expr does not turn a number into text': ['expression', 'number'],
  'shell: non-zero exit fails': ['shell', 'code 3'],
  'shell: timeout fails': ['timeout', '1 s'],
  'schema: true is not a number': ['schema', 'number'],
  'schema: null is not a string': ['schema', 'null'],
  'schema: a missing field fails': ['schema', 'missing'],
  'schema: a missing field deep in a list fails': ['schema', 'rows[1].id'],
  'schema: the result must be a map, not a list': ['schema', 'list'],
  'schema: one wrong list element fails': ['schema', 'a['],
  'schema: a mismatch behind a ref fails': ['schema', 'from.x'],
  'schema: ref to an undeclared schema': ['invalid', 'Ghost'],
  'schema: step names an undeclared schema': ['invalid', 'Ghost'],
  'call: a store that was not passed cannot be read by bare name': ['invalid', 'pass'],
  'call: passing a store that does not exist': ['invalid', 'absent'],
  'call: a failing callee fails the caller': ['expression', 'zero'],
  'match: no matching case and no default': ['expression', 'default'],
  'fold: item is gone after the fold': ['invalid', 'item'],
  'fold: one failing item fails the fold': ['expression', 'zero'],
  'for_each: continue does not cover collect': ['expression', 'zero'],
  'for_each: abort fails the step': ['expression', 'zero'],
  'for_each: acc is not defined': ['invalid', 'acc'],
  'for_each: item is not defined in collect': ['invalid', 'item'],
  'parallel: a failing branch aborts by default': ['expression', 'zero'],
  'depth: levels carry through call': ['limit', 'max_pipeline_fan_out_depth'],
  'depth: continue in for_each does not swallow the cap': ['limit', 'max_pipeline_fan_out_depth'],
  'depth: continue in parallel does not swallow the cap': ['limit', 'max_pipeline_fan_out_depth'],
  'an object where the schema wants text': ['schema', 'verdict'],
  'two pipelines that call each other': ['invalid', 'other'],
};

/** Runs every case of a file in test/conformance, each in a folder that holds only its own files. */
export function conforms(name: string): void {
  const cases = JSON.parse(readFileSync(new URL(`../conformance/${name}`, import.meta.url), 'utf8'));
  let folder: TestProject;
  beforeAll(async () => {
    folder = await project();
  });

  test.each<[string, any]>(cases.map((each: any) => [each.name, each]))(
    '%s',
    async (title, { files, input, ...expected }) => {
      for (const entry of readdirSync(folder.root))
        if (entry !== '.qanat') rmSync(folder.path(entry), { recursive: true });
      folder.write(files);
      const { status, data } = await folder
        .run({ file: 'main.yaml', input })
        .catch((error) => ({ status: 'error', data: { error } }));
      if (expected.error === undefined) {
        expect(data.error).toBeUndefined();
        expect(data.output).toEqual(expected.output);
        if (expected.stores)
          expect(Object.entries(data.named_stores).sort()).toEqual(Object.entries(expected.stores).sort());
        return;
      }
      expect(status).toBe('error');
      const [kind, cause] = expected.error === 'invalid' ? ['invalid', ''] : ERRORS[title];
      expect(data.error).toMatchObject({ kind, message: expect.stringContaining(cause) });
    },
  );
}
