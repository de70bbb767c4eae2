import { execFileSync } from 'node:child_process';
import { down, embeddedStatus } from '../../src/embedded/lifecycle.ts';
import { findProject } from '../../src/project/project.ts';
import { type Files, TestProject } from '../support/project.ts';

/** A command that notes its start, and ends once the test has made the file `go`. */
export const WAIT_FOR_GO = 'echo started >> effects; until [ -e go ]; do sleep 0.05; done; echo finished';

/** A registered pipeline of one command. */
export const shell = (name: string, command: string): Files => ({
  [`pipelines/${name}.yaml`]: JSON.stringify({ pipeline: name, steps: [{ shell: { command } }] }),
});

/** A scratch project with no server to talk to but its own. */
export class EmbeddedProject extends TestProject {
  readonly project = findProject(this.root);

  constructor(files: Files) {
    super({ env: { TEMPORAL_ADDRESS: undefined, QANAT_TASK_QUEUE: undefined } });
    this.write({ 'qanat.yaml': '', ...files });
  }

  override async close(): Promise<void> {
    this.write({ go: '' });
    await down(this.project);
    await super.close();
  }

  get status() {
    return embeddedStatus(this.project);
  }

  /** The output of a registered pipeline, run from a terminal with these variables. */
  async says(name: string, env: Record<string, string> = {}): Promise<string> {
    const { code, stdout, stderr } = await this.cli(['run', name], { env });
    if (code !== 0) throw new Error(`qanat run exited with ${code}: ${stderr}`);
    return stdout.trim();
  }

  /** The command lines of all processes that name this project. */
  commandLines(): string[] {
    const all = execFileSync('ps', ['-Aww', '-o', 'command='], { encoding: 'utf8' });
    return all.split('\n').filter((line) => line.includes(this.root));
  }
}
