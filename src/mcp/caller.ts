import { identityLayers, mayLaunch } from '../activities/tools/grants.ts';
import type { Qanat } from '../client/qanat.ts';
import type { Run } from '../client/run.ts';
import { QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';

const OWNER = 'default';

/** The agent at the other end of the connection: who it is, and its way to the project's runs. */
export class Caller {
  private connected?: Promise<Qanat>;

  constructor(
    readonly project: Project,
    readonly identity = OWNER,
    /** The definitions that it sends may write in the project. */
    readonly allowWrites = false,
  ) {}

  /** Throws unless qanat.yaml can be read and knows the identity. */
  async check(): Promise<void> {
    identityLayers(this.identity, await this.project.settings(), 'invalid');
  }

  /** Says whether the identity's `tools` allow any of some names, or with none given, any of the four launch tools. */
  async rights(): Promise<(...names: string[]) => boolean> {
    const settings = await this.project.settings();
    const may = (name?: string) => mayLaunch(settings, this.identity, name);
    return (...names) => (names.length === 0 ? may() : names.some(may));
  }

  /** Temporal is neither loaded nor started until a call needs it. */
  qanat(): Promise<Qanat> {
    this.connected ??= import('../connect.ts')
      .then(({ connect }) => connect({ root: this.project.root }))
      .catch((error) => {
        this.connected = undefined;
        throw error;
      });
    return this.connected;
  }

  /** A run that this caller may read and stop. */
  async run(id: string): Promise<Run> {
    await this.checkOwns(id);
    return (await this.qanat()).handle(id);
  }

  async checkOwns(id: string): Promise<void> {
    if (await this.owns(id)) return;
    throw new QanatError('denied', `The identity "${this.identity}" launched no run "${id}", and reaches no others.`);
  }

  /** The result of another identity's run may hold what this one has no tool to read. */
  async owns(id: string): Promise<boolean> {
    if (this.identity === OWNER) return true;
    return (await (await (await this.qanat()).handle(id)).launcher()) === this.identity;
  }
}
