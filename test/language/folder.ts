import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from '@jest/globals';
import type { Diagnostic, QanatError } from '../../src/common/errors.ts';
import { parse } from '../../src/dsl/index.ts';
import { findProject } from '../../src/project/project.ts';

const base = mkdtempSync(join(tmpdir(), 'qanat-language-'));
afterAll(() => rmSync(base, { recursive: true, force: true }));

type Files = Record<string, string | Uint8Array>;

/** A project that is only read: no server and no worker. */
export function folderWith(files: Files, env: Record<string, string> = {}) {
  const root = mkdtempSync(join(base, 'p'));
  const write = (more: Files) => {
    for (const [name, content] of Object.entries(more)) {
      mkdirSync(dirname(join(root, name)), { recursive: true });
      writeFileSync(join(root, name), content);
    }
  };
  write({ 'qanat.yaml': '', ...files });
  return { project: findProject(root, { env }), write, path: (name: string) => join(root, name) };
}

export function pipeline(name: string, ...steps: string[]): string {
  return `pipeline: ${name}\nsteps:\n${steps.map((step) => `  - ${step}\n`).join('')}`;
}

export async function refusal(work: Promise<unknown>): Promise<QanatError> {
  return work.then(
    () => Promise.reject(new Error('It was accepted.')),
    (error) => error,
  );
}

/** The errors of a text read by itself. */
export function mistakesIn(text: string): Diagnostic[] {
  try {
    parse(text, { file: 'main.yaml' });
    return [];
  } catch (error) {
    const { kind, details } = error as QanatError;
    if (kind !== 'invalid') throw error;
    return details.diagnostics!.filter(({ severity }) => severity === 'error');
  }
}

/** The source from the caret on. */
export function pointedAt({ source = '', column, sourceColumn = column }: Diagnostic): string {
  return source.slice(sourceColumn - 1);
}
