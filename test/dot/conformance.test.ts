import { readFileSync } from 'node:fs';
import { project } from '../support/project.ts';

type Case = {
  name: string;
  files: { 'main.dot': string };
  input: string;
  output?: string;
  success?: boolean;
  error?: string;
};
const cases: Case[] = JSON.parse(readFileSync(new URL('../conformance/graphs.json', import.meta.url), 'utf8'));
const site = await project();

/** Cases that keep notes in files take turns. The others have nothing in common, and some of them sleep. */
let turn: Promise<unknown> = Promise.resolve();
function run({ files, input }: Case) {
  const start = () => site.run({ definition: files['main.dot'], file: 'main.dot' }, { input });
  if (!/trail|tries/.test(files['main.dot'])) return start();
  turn = turn.then(() => site.write({ trail: '', tries: '' })).then(start);
  return turn;
}

test.concurrent.each(cases)('$name', async (each) => {
  const { status, data } = await run(each);
  if (each.success) expect(data.error).toBeUndefined();
  if (each.error) expect(data.error?.kind).toBe(each.error);
  else expect({ status, ...data }).toMatchObject({ status: each.success ? 'ok' : 'error', success: each.success });
  if (each.output !== undefined) expect(data.output.trim()).toBe(each.output);
});
