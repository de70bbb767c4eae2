import { appendFileSync, cpSync, existsSync, lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { readConfig } from '../../project/config/read.ts';
import { CONFIG_FILE } from '../../project/file-names.ts';
import { registryOf } from '../../project/pipelines/registry.ts';
import type { Project } from '../../project/project.ts';
import { openState } from '../../project/state.ts';
import { readTextFile } from '../../system/files.ts';
import { packageFile } from '../../system/installation.ts';
import { withSettings } from './settings.ts';
import { STARTER, templateFile } from './templates.ts';

/** The package may be anywhere, and under npx it does not stay. So editors are pointed at a copy of its schemas. */
const SCHEMAS = '.qanat/schemas';
const EDITOR_SETTINGS = `${JSON.stringify({ 'yaml.customTags': ['!expr', '!secret'] }, null, 2)}\n`;

/** Paths from the project's root. */
export type Changes = Record<'created' | 'updated' | 'kept', string[]>;

/** Writes what the project lacks. Every check is made before the first file is written. */
export function scaffold(project: Project, template?: string): Changes {
  const changes: Changes = { created: [], updated: [], kept: [] };
  const pathOf = (file: string) => join(project.root, file);
  const has = (file: string) => lstatSync(pathOf(file), { throwIfNoEntry: false }) !== undefined;
  const create = (file: string, text: string) => {
    if (has(file)) return void changes.kept.push(file);
    mkdirSync(dirname(pathOf(file)), { recursive: true });
    writeFileSync(pathOf(file), text, { flag: 'wx' });
    changes.created.push(file);
  };

  const name = template ?? STARTER;
  const file = `pipelines/${name}.yaml`;
  const registry = registryOf(project);
  // A template's test and triggers are not for another pipeline of its name.
  const inTheWay = has(file) ? file : (template ? registry.find(name) : registry.all())[0]?.source.file;
  const before = has(CONFIG_FILE)
    ? readTextFile(pathOf(CONFIG_FILE), CONFIG_FILE, 'setup')
    : wired(templateFile(STARTER, 'settings.yaml'), `${SCHEMAS}/qanat.json`);
  const { env_file } = readConfig(before);
  const after = template && !inTheWay ? withSettings(before, templateFile(name, 'settings.yaml')) : before;

  openState(project);
  cpSync(packageFile('schemas'), pathOf(SCHEMAS), { recursive: true });
  if (has(CONFIG_FILE) && after !== before) {
    writeFileSync(pathOf(CONFIG_FILE), after);
    changes.updated.push(CONFIG_FILE);
  } else create(CONFIG_FILE, after);
  if (!inTheWay) {
    create(file, wired(templateFile(name, `${name}.yaml`), `../${SCHEMAS}/pipeline.json`));
    create(`pipelines/${name}.test.yaml`, wired(templateFile(name, `${name}.test.yaml`), `../${SCHEMAS}/test.json`));
  } else if (template) changes.kept.push(inTheWay);
  create('.vscode/settings.json', EDITOR_SETTINGS);
  const ignored = ignore(pathOf('.gitignore'), relative(project.root, resolve(project.root, env_file)));
  if (ignored) changes[ignored].push('.gitignore');
  return changes;
}

/** The YAML language server looks for this comment in each document of a file. */
function wired(text: string, schema: string): string {
  const comment = `# yaml-language-server: $schema=${schema}\n`;
  return comment + text.replaceAll('\n---\n', () => `\n---\n${comment}`);
}

function ignore(path: string, file: string): keyof Changes | undefined {
  const text = existsSync(path) ? readTextFile(path, '.gitignore', 'setup') : undefined;
  const isListed = text?.split('\n').some((line) => line.trim().replace(/^\//, '') === file);
  if (isListed || file.startsWith('../')) return undefined;
  appendFileSync(path, `${text && !text.endsWith('\n') ? '\n' : ''}${file}\n`);
  return text === undefined ? 'created' : 'updated';
}
