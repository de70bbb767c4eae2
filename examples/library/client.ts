// Starts a run, watches it, answers its question and reads its result.
import { connect } from 'qanat';

const definition = `
pipeline: release
inputs:
  version: {type: string}
steps:
  - shell: {command: !expr "'echo built ' + ctx.version", parse: text}
  - ask: {prompt: "Ship {ctx.version}?"}
`;

const qanat = await connect();
try {
  const run = await qanat.start({ definition, input: { version: '1.2.0' } });
  for await (const { questions } of run.follow({ intervalMs: 200 })) {
    for (const { step, prompt } of questions) {
      console.log(prompt);
      await run.answer('yes', { step });
    }
  }

  const result = await run.result();
  if (result.status === 'ok') console.log(result.data.output);
  if (result.status === 'error') console.error(`${result.data.error.kind}: ${result.data.error.message}`);
} finally {
  await qanat.close();
}
