import { createInterface } from 'node:readline';
import type { Run } from '../../client/run.ts';
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { shellWord } from '../../common/text.ts';
import type { Question } from '../../protocol/messages.ts';
import { bold, dim, lines, red, type Text, yellow } from '../../render/text.ts';
import { readJson } from '../launch/input.ts';
import { say, write } from '../output/streams.ts';

/** A question and what it accepts. With a run's id, also the command that answers it. */
export function questionText({ step, prompt, choices, schema }: Question, runId?: string): Text {
  const fields = Object.entries(schema?.fields ?? {}).map(([name, { type }]) => `${JSON.stringify(name)}: ${type}`);
  return lines(
    [yellow('? '), bold(prompt), dim(`  (${step})`)],
    `  ${choices ? choices.join(' | ') : `JSON: {${fields.join(', ')}}`}`,
    runId !== undefined && dim(`  qanat answer ${shellWord(runId)} ANSWER --step ${shellWord(step)}`),
  );
}

/** What was typed, as the question takes it: a choice, JSON for a schema, or plain text if that has one text field. */
export function readAnswer(text: string, question: Question | undefined): Json {
  const [only, ...others] = Object.entries(question?.schema?.fields ?? {});
  if (only?.[1].type === 'string' && others.length === 0 && !/^\s*\{/.test(text)) return { [only[0]]: text };
  return question?.schema ? readJson(text, 'The answer') : text;
}

/** Asks on the terminal until an answer is accepted, stdin ends or `signal` aborts. Says whether it was answered. */
export async function askInPlace(
  run: Run,
  question: Question,
  signal?: AbortSignal,
  comment?: string,
): Promise<boolean> {
  say(questionText(question));
  const prompt = () => write(process.stderr, '> ');
  // The terminal does the line editing, so that Ctrl-C stays a signal.
  const typed = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    void prompt();
    for await (const line of process.stdin.readableEnded ? [] : typed) {
      try {
        await run.answer(readAnswer(line.trim(), question), { step: question.step, via: 'cli', comment });
        return true;
      } catch (error) {
        if (!(error instanceof QanatError) || error.kind !== 'invalid') throw error;
        say(red(error.message));
        void prompt();
      }
    }
    say(signal?.aborted ? dim('(no longer open)') : ['\n', questionText(question, run.id)]);
    return false;
  } finally {
    typed.close();
  }
}
