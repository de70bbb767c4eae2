import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { beforeAll, expect, test } from '@jest/globals';
import { project, type TestProject } from './project.ts';

/** Runs every case of a file in test/conformance, each in a folder that holds only its own files. */
export function conforms(name: string): void {
  const cases = JSON.parse(readFileSync(new URL(`../conformance/${name}`, import.meta.url), 'utf8'));
  let folder: TestProject;
  beforeAll(async () => {
    folder = await project();
  });

  test.each<[string, any]>(cases.map((each: any) => [each.name, each]))(
    '%s',
    async (_, { files, input, ...expected }) => {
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
      const kinds = { invalid: /^invalid$/, run: /^(?!invalid|setup)/, any: /^(?!setup)/ };
      expect(data.error.kind).toMatch(kinds[expected.error as keyof typeof kinds]);
    },
  );
}
