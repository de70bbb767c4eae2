/** The pipelines that ship in `templates/`. Each folder has NAME.yaml, NAME.test.yaml and settings.yaml. */
import { readdirSync } from 'node:fs';
import { QanatError } from '../../common/errors.ts';
import { didYouMean } from '../../common/text.ts';
import { readDefinition } from '../../dsl/load/parse.ts';
import { readTextFile } from '../../system/files.ts';
import { packageFile } from '../../system/installation.ts';

/** What a project without pipelines starts with. Its settings are the whole of a new qanat.yaml. */
export const STARTER = 'hello';

export function templateFile(name: string, file: string): string {
  return readTextFile(packageFile(`templates/${name}/${file}`), `The template ${name}`, 'setup');
}

/** Throws `invalid`, with all the templates, unless this is the name of one. */
export function checkTemplateName(given: string | true): string {
  const names = readdirSync(packageFile('templates')).filter((name) => name !== STARTER);
  if (given !== true && names.includes(given)) return given;
  const width = Math.max(...names.map(({ length }) => length));
  const rows = names.sort().map((name) => {
    const { pipeline } = readDefinition(templateFile(name, `${name}.yaml`), name);
    return `  ${name.padEnd(width)}  ${pipeline?.description}`;
  });
  const problem = given === true ? 'Name a template.' : `There is no template '${given}'.${didYouMean(given, names)}`;
  throw new QanatError('invalid', `${problem} The templates are:\n${rows.join('\n')}`);
}
