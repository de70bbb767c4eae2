import { type Diagnostic, QanatError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import { findProject, type Project } from '../../project/project.ts';
import { findTestFiles, TEST_FOLDERS } from '../../testing/find.ts';
import { readTests, type TestCase } from '../../testing/read.ts';
import { type CliCommand, positiveInteger } from '../command.ts';
import { testsText } from '../output/tests.ts';

export default {
  examples: ['qanat test', 'qanat test pipelines/review.test.yaml --json', "qanat test review --name 'says no'"],
  declare(command) {
    command
      .argument('[files...]', 'test files, folders, or pipelines with a test file beside them')
      .option('--name <text>', 'run only the tests with this in their name')
      .option('--parallel <count>', 'how many run at once', positiveInteger, 8);
  },
  async run(targets, { name = '', parallel }) {
    const project = findProject();
    const tests = (await readAll(project, targets)).filter((test) => test.name.includes(name));
    if (tests.length === 0) throw new QanatError('invalid', `No test has "${name}" in its name.`);

    const [{ connect }, { runTests }] = await Promise.all([import('../../connect.ts'), import('../run-tests.ts')]);
    const results = await runTests(await connect(), tests, parallel);
    const failed = results.filter(({ passed }) => !passed).length;
    const data = { passed: results.length - failed, failed, tests: results };
    const text = testsText(results);
    if (failed === 0) return { status: 'ok', data, text };
    const error = { kind: 'rejected', message: `${failed} of ${plural(results.length, 'test')} failed.` };
    return { status: 'error', data: { error, ...data }, text, exit: 1 };
  },
} satisfies CliCommand<[string[], { name?: string; parallel: number }]>;

/** Reports the mistakes of all the files at once, before anything runs. */
async function readAll(project: Project, targets: string[]): Promise<TestCase[]> {
  const paths = findTestFiles(project, targets);
  if (paths.length === 0) {
    const where = targets.join(', ') || `the project's root or under ${TEST_FOLDERS.join('/, ')}/`;
    throw new QanatError(
      'invalid',
      `There are no tests: no *.test.yaml file is in ${where}. \`qanat init\` writes one.`,
    );
  }
  const mistakes: Diagnostic[] = [];
  const note = (error: unknown): TestCase[] => {
    if (!(error instanceof QanatError && error.kind === 'invalid' && error.details.diagnostics)) throw error;
    mistakes.push(...error.details.diagnostics);
    return [];
  };
  const tests: TestCase[] = [];
  for (const path of paths) tests.push(...(await readTests(project, path).catch(note)));
  refuseErrors(mistakes);
  return tests;
}
