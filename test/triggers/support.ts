import { createHmac } from 'node:crypto';
import type { Files, TestProject } from '../support/project.ts';

export const SECRET = 'correct horse';

export const registered = (name: string, steps: string, header = ''): Files => ({
  [`pipelines/${name}.yaml`]: `pipeline: ${name}\n${header}\nsteps: ${steps}\n`,
});

/** `show` gives what it was started with. `note` adds its trigger to the file `notes`. */
export const PIPELINES = {
  ...registered('show', `[{transform: {value: "{input: ctx, trigger: run.trigger}"}}]`),
  ...registered('note', `[{shell: {command: 'echo "$T" >> notes', env: {T: !expr str(run.trigger)}}}]`),
  ...registered('broken', `[{fail: {message: "'it broke'"}}]`),
  ...registered('waits', '[{ask: {prompt: Go on?}}]'),
};

export const config = (triggers: string[], rest = '') =>
  `${rest}\ntriggers:\n${triggers.map((trigger) => `  - ${trigger}\n`).join('')}`;

export const sign = (body: string, secret = SECRET) =>
  `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;

export async function post(port: number, name: string, body: string, headers: Record<string, string> = {}) {
  const response = await fetch(`http://127.0.0.1:${port}/webhooks/${name}`, {
    method: 'POST',
    body,
    headers: { 'content-type': 'application/json', 'x-hub-signature-256': sign(body), ...headers },
  });
  return { status: response.status, ...((await response.json()) as any) };
}

export const isListening = (port: number) => post(port, 'nothing', '').then(Boolean, () => false);

export const resultOf = async (p: TestProject, id: string): Promise<any> => (await p.qanat.handle(id)).result();

export const notes = (p: TestProject): any[] => p.lines('notes').map((line) => JSON.parse(line));
