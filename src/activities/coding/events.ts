/** Reads the output of a coding agent as it grows. Any worker that reads the same output gets the same log. */

import { formatConversation } from '../../client/inspect/conversation.ts';
import { messageOf, QanatError } from '../../common/errors.ts';
import { isMap } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import type { CommandResult } from '../../protocol/effects.ts';
import type { Activity } from '../../protocol/model.ts';
import type { Spend } from '../../protocol/result.ts';
import { mask, secretLines } from '../secrets.ts';
import { withOutput } from '../shell/exit.ts';
import { type AgentUsage, NO_USAGE, type Report } from './define.ts';
import type { Coder } from './resolve.ts';

const NEWLINE = 0x0a;
const TEXT_CHARS = { model: 8000, other: 500 };
/** Of a long run, the step's record keeps the end. Its log has the start too. */
const KEPT_ENTRIES = 200;
const NO_LOGIN =
  /\b401\b|unauthori[sz]ed|authenticat|auth method|api[ _-]?key|\blog ?in\b|logged in|missing environment variable/i;

export class AgentEvents {
  readonly report: Report = { answer: '', usage: NO_USAGE, files: [], show: (entry) => this.show(entry) };
  readonly activity: Activity[] = [];
  private readonly readEvent: (event: never) => void;
  private readonly secrets: string[];
  private log = Buffer.alloc(0);
  private logBytes = 0;
  private offset = 0;
  private count = 0;
  private unreadable?: string;

  constructor(
    readonly coder: Coder,
    { prompt, before, secrets }: { prompt: string; before: AgentUsage; secrets: string[] },
  ) {
    this.secrets = [...secrets, ...secretLines(secrets)];
    this.readEvent = coder.agent.reader(this.report, before);
    this.print({ role: 'prompt', text: clip(mask(prompt, this.secrets), TEXT_CHARS.other) });
  }

  /** Takes all that it has written to stdout so far, and gives the log of that. */
  read(stdout: Buffer): Buffer {
    for (let end = stdout.indexOf(NEWLINE, this.offset); end >= 0; end = stdout.indexOf(NEWLINE, this.offset)) {
      this.readLine(stdout.toString('utf8', this.offset, end));
      this.offset = end + 1;
    }
    return this.log.subarray(0, this.logBytes);
  }

  /** A price in qanat.yaml wins over the agent's own figure, and that over the list of prices. */
  get spend(): Spend | undefined {
    const { entry, cost } = this.coder;
    const { input, cached, written, output, usd } = this.report.usage;
    if (input + output === 0 && !usd) return undefined;
    const priced = cost?.({ input, cached, written, output });
    return {
      ...{ input_tokens: input, output_tokens: output },
      ...(cached > 0 && { cached_input_tokens: cached }),
      ...(written > 0 && { cache_write_tokens: written }),
      cost_usd: (entry.price ? priced : (usd ?? priced)) ?? null,
    };
  }

  /** Throws unless the agent has said that it is done. */
  checkEnd({ code, ...output }: CommandResult): void {
    const { name, agent } = this.coder;
    const { end } = this.report;
    if (end && end.error === undefined && code === 0 && this.unreadable === undefined) return;
    const who = `The coding agent '${name}'`;
    const stderr = mask(output.stderr, this.secrets);
    const failure = (kind: 'setup' | 'agent', message: string, stdout = '') =>
      withOutput(new QanatError(kind, mask(message, this.secrets), { code }), { stdout, stderr });

    if (NO_LOGIN.test(end?.error ?? (this.count === 0 ? stderr : ''))) {
      const advice = `${agent.login}. It gets a variable only if models.${name}.env in qanat.yaml names it.`;
      throw failure('setup', `${who} has no login that works${end ? `: ${end.error}` : '.'}\n${advice}`);
    }
    if (end?.error !== undefined) throw failure('agent', `${who} failed: ${end.error}`);
    const check = `Check models.${name} in qanat.yaml, and that ${agent.package} is up to date.`;
    if (this.unreadable)
      throw failure('setup', `${who} printed an event that Qanat cannot read (${this.unreadable}). ${check}`);
    if (this.count === 0)
      throw failure(
        'setup',
        `${who} exited with code ${code} before it began. ${check}`,
        mask(output.stdout, this.secrets),
      );
    const last = formatConversation(this.activity.slice(-3));
    throw failure('agent', `${who} exited with code ${code}${end ? '' : ' before it was done'}.`, last);
  }

  private readLine(line: string): void {
    let event: unknown;
    try {
      event = JSON.parse(line);
    } catch {
      // Some print notices between their events.
      if (line.trim() !== '') this.show({ role: 'warning', text: line });
    }
    if (!isMap(event)) return;
    this.count++;
    try {
      this.readEvent(event as never);
    } catch (error) {
      this.unreadable ??= `${event.type}: ${messageOf(error)}`;
    }
  }

  /** A text is masked before it is clipped, so that no cut falls inside a secret. */
  private show({ role, name = role === 'model' ? this.coder.name : undefined, text }: Activity): void {
    const clipped = clip(mask(text, this.secrets), TEXT_CHARS[role === 'model' ? role : 'other']);
    const entry = { role, ...(name !== undefined && { name }), text: clipped };
    if (this.activity.push(entry) > KEPT_ENTRIES) this.activity.shift();
    this.print(entry);
  }

  private print(entry: Activity): void {
    const bytes = Buffer.from(`${formatConversation([entry])}\n`);
    if (this.logBytes + bytes.length > this.log.length)
      this.log = Buffer.concat([this.log], 2 * (this.logBytes + bytes.length));
    this.logBytes += bytes.copy(this.log, this.logBytes);
  }
}
