import { join, resolve } from 'node:path';
import { QanatError } from '../common/errors.ts';
import { isFile, TEST_FILE } from '../project/file-names.ts';
import { namesIn, statOf } from '../project/pipelines/folder.ts';
import { definitionNamed, registryOf } from '../project/pipelines/registry.ts';
import type { Project } from '../project/project.ts';

/** Other tools name their files `*.test.yaml` too, so the whole project is not searched. */
export const TEST_FOLDERS = ['pipelines', 'tests', 'test'];

/** The full paths of the test files that these files, folders or registered names stand for. */
export function findTestFiles(project: Project, targets: string[]): string[] {
  const seen = new Set<string>();
  const under = (path: string, deep = true): string[] => {
    const stats = statOf(path);
    const identity = `${stats?.dev}:${stats?.ino}`;
    if (!stats || seen.has(identity) || !(stats.isDirectory() ? deep : TEST_FILE.test(path))) return [];
    seen.add(identity);
    return stats.isDirectory() ? namesIn(path).flatMap((name) => under(join(path, name))) : [path];
  };
  if (targets.length === 0)
    return namesIn(project.root).flatMap((name) => under(join(project.root, name), TEST_FOLDERS.includes(name)));

  return targets.flatMap((target) => {
    if (statOf(target)?.isDirectory() || (statOf(target) && TEST_FILE.test(target))) return under(resolve(target));
    if (isFile(target) && !statOf(target)) throw new QanatError('invalid', `There is no file or folder ${target}.`);
    const definition = isFile(target)
      ? resolve(target)
      : join(project.root, definitionNamed(target, registryOf(project)).source.file);
    const stem = definition.replace(/\.\w+$/, '');
    const beside = [`${stem}.test.yaml`, `${stem}.test.yml`].filter(statOf);
    if (beside.length === 0) throw new QanatError('invalid', `${target} has no test: there is no ${stem}.test.yaml.`);
    return beside.flatMap((path) => under(path));
  });
}
