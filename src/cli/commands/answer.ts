import { onlyStep } from '../../client/inspect/find-steps.ts';
import { QanatError } from '../../common/errors.ts';
import { connect } from '../../connect.ts';
import { lines, render } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { askInPlace, questionText, readAnswer } from '../watch/questions.ts';

export default {
  examples: ['qanat answer release-7 yes', `qanat answer release-7 '{"version": "2.0"}' --step 'steps[1]'`],
  declare: (command) =>
    command
      .argument('<run>', "the run's id")
      .argument('[answer]', 'one of the choices, or JSON for a schema; without it, a terminal is asked')
      .option('--step <step>', 'which question, when several are open')
      .option('--comment <text>', "a remark for the step's record"),
  async run(given, answer, { step, comment }) {
    const run = await (await connect()).latest(given);
    const { id } = run;
    if ((await run.summary()).ended_at !== undefined)
      throw new QanatError('invalid', `Run ${id} has ended, so it takes no answer.`);
    const questions = await run.questions({ step });

    if (answer !== undefined) {
      const question = step !== undefined && questions.length > 0 ? onlyStep(step, questions) : undefined;
      const value = readAnswer(answer, questions.length === 1 ? questions[0] : undefined);
      await run.answer(value, { step: question?.step ?? step, via: 'cli', comment });
    } else if (questions.length === 0) {
      throw new QanatError('invalid', `Run ${id} has no open question${step ? ` at ${step}` : ''}.`);
    } else if (!process.stdin.isTTY) {
      const open = questions.map((question) => questionText(question, id));
      throw new QanatError('invalid', render(lines('Give the answer as an argument.', ...open)));
    } else {
      for (const question of questions)
        if (!(await askInPlace(run, question, undefined, comment))) return { status: 'waiting', data: { run_id: id } };
    }
    return { status: 'ok', data: { run_id: id }, text: 'Answered.\n' };
  },
} satisfies CliCommand<[string, string | undefined, { step?: string; comment?: string }]>;
