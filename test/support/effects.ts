/** Performs single effects in a scratch project, with no Temporal in between, for tests that need a great many. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect } from '@jest/globals';
import type { EffectContext, Performer } from '../../src/activities/effects/performer.ts';
import type { Command } from '../../src/activities/effects/work.ts';
import { shellPerformer } from '../../src/activities/shell/performer.ts';
import { commandResult } from '../../src/activities/shell/streams.ts';
import type { Tool } from '../../src/activities/tools/define.ts';
import { toolPerformer } from '../../src/activities/tools/performer.ts';
import { Toolbox } from '../../src/activities/tools/toolbox.ts';
import { withRows } from '../../src/common/table.ts';
import { configSchema } from '../../src/project/config/schema.ts';
import type { ShellEffect, ToolEffect } from '../../src/protocol/effects.ts';
import { findBubblewrap } from '../../src/system/programs/find.ts';

interface BenchOptions {
  /** Relative to the project; `../x` is a file beside it. */
  files?: Record<string, string | Buffer>;
  config?: object;
  env?: Record<string, string>;
  tools?: Tool[];
  /** Where to make the folder that holds the project and the home folder. */
  under?: string;
  /** Where the project is in that folder. */
  at?: string;
}

const made: { base: string; tools: Toolbox }[] = [];

export async function removeBenches(): Promise<void> {
  for (const { base, tools } of made.splice(0)) {
    await tools.close();
    fs.rmSync(base, { recursive: true, force: true });
  }
}

async function start({ sandbox = [], env, cwd, stdin, ...command }: Command, base: string) {
  const argv = [...sandbox, ...command.argv];
  const spool = fs.mkdtempSync(join(base, 'spool-'));
  fs.writeFileSync(join(spool, '0'), stdin);
  const stdio = ['r', 'a', 'a'].map((flags, fd) => fs.openSync(join(spool, String(fd)), flags));
  const [code] = await once(spawn(argv[0]!, argv.slice(1), { env, cwd, stdio }), 'exit');
  for (const fd of stdio) fs.closeSync(fd);
  return commandResult(code, { stdout: fs.readFileSync(join(spool, '1')), stderr: fs.readFileSync(join(spool, '2')) });
}

export async function bench({
  files = {},
  config = {},
  env,
  tools,
  under = tmpdir(),
  at = 'project',
}: BenchOptions = {}) {
  const base = fs.realpathSync(fs.mkdtempSync(join(under, 'qanat-test-')));
  const [root, home] = [join(base, at), join(base, 'home')];
  const runDir = join(root, '.qanat/scratch/journal/dir');
  for (const folder of [runDir, home]) fs.mkdirSync(folder, { recursive: true });
  fs.writeFileSync(join(root, '.qanat/.gitignore'), '*\n');
  const write = (name: string, content: string | Buffer, mode?: number) => {
    fs.mkdirSync(dirname(join(root, name)), { recursive: true });
    fs.writeFileSync(join(root, name), content, { mode });
  };
  for (const [name, content] of Object.entries(files)) write(name, content);

  const bubblewrap = await findBubblewrap(process.env);
  const PATH = [process.env.PATH, bubblewrap && dirname(bubblewrap)].filter(Boolean).join(':');
  const context = {
    run: { id: 'run', journal: 'journal', launcher: 'default', secrets: [], maxValueBytes: 1024 * 1024, caps: {} },
    root,
    runDir,
    settings: { config: configSchema.parse(config), env: { PATH, HOME: home, ...env } },
    tools: new Toolbox({ root, tools }),
    idempotencyKey: 'key-1',
    signal: new AbortController().signal,
  } as unknown as EffectContext;
  made.push({ base, tools: context.tools });

  async function perform(performer: Performer<any>, effect: object): Promise<any> {
    const work = await performer.prepare(effect, context);
    try {
      const done = 'run' in work ? await work.run() : work.finish(await start(work.command, base));
      performer.checkResult(effect, done.result);
      return done;
    } finally {
      await performer.afterOutcome?.(effect, {} as never, context);
    }
  }
  const toolEffect = (name: string, args: object, more?: Partial<ToolEffect>) =>
    ({ type: 'tool', name, args, ...more }) as ToolEffect;
  const call = (name: string, args: object = {}, more?: Partial<ToolEffect>) =>
    perform(toolPerformer, toolEffect(name, args, more));

  return {
    base,
    root,
    home,
    runDir,
    context,
    write,
    read: (name: string) => fs.readFileSync(join(root, name), 'utf8'),
    has: (name: string) => fs.existsSync(join(root, name)),
    link: (name: string, target: string) => fs.symlinkSync(target, join(root, name)),
    configure(next: object, variables: Record<string, string> = {}) {
      context.settings = { config: configSchema.parse(next), env: { ...context.settings.env, ...variables } };
    },
    async sh(script: string, more?: Partial<ShellEffect>): Promise<{ code: number; stdout: string; stderr: string }> {
      const effect = { type: 'shell', script, env: {}, stdin: '', timeoutMs: 60_000, parse: 'auto', ...more };
      return (await perform(shellPerformer, effect)).result;
    },
    call,
    tool: async (...given: Parameters<typeof call>) => withRows((await call(...given)).result) as any,
    repeatOf: async (name: string, args: object, more?: Partial<ToolEffect>) =>
      (await toolPerformer.prepare(toolEffect(name, args, more), context)).repeat,
  };
}

/** Matches the error of an effect. */
export const fault = (kind: string, message: RegExp | string = '') => ({
  kind,
  message: typeof message === 'string' ? expect.stringContaining(message) : expect.stringMatching(message),
});
