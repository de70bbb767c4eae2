import { readdirSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { pipeline, project } from '../support/project.ts';

const definition = pipeline('- transform: {value: "1"}');
/** Above the highest pid that Linux or macOS gives. */
const NO_PROCESS = 2 ** 22 + 1;

test.each([
  ['its client is running', (note: object) => note, 0],
  ['another process has its pid now', (note: object) => ({ ...note, started: 'earlier' }), 1],
  ['it is of format 1 and its pid is in use', (note: object) => ({ ...note, started: undefined }), 0],
  ['it is of format 1 and its pid is free', (note: object) => ({ ...note, started: undefined, pid: NO_PROCESS }), 1],
])(
  "an attached client's note sends the result to the inbox only if that client is gone: %s",
  async (_, edit, count) => {
    const p = await project();
    const run = await p.qanat.start({ definition }, { attached: true });
    await (await p.temporal()).workflow.result(run.id);
    const file = `.qanat/attached/${readdirSync(p.path('.qanat/attached'))[0]}`;
    p.write({ [file]: JSON.stringify(edit(JSON.parse(p.read(file)))) });
    expect(await p.qanat.inbox()).toHaveLength(count);
  },
);
