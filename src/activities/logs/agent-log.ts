/** What an agent's effect shows of itself while it runs. It travels only in heartbeats: the outcome has the reply. */
import { shown } from '../../common/masks.ts';
import { clip } from '../../common/text.ts';
import { type Effect, keyParts, type Outcome } from '../../protocol/effects.ts';
import type { LogWindow } from '../../protocol/logs.ts';
import { LogMask } from '../secrets.ts';

/** A heartbeat stays well below the size at which a payload goes to storage. */
const TEXT_BYTES = 8000;
const LINE_CHARS = 200;
const STATUS_CHARS = 400;

export interface TurnView {
  /** What it does or waits for, unless it is writing `text`. */
  status?: string;
  model?: string;
  /** The reply so far. */
  text?: string;
}

export class AgentLog {
  private readonly mask: LogMask;
  private view?: () => TurnView;

  private constructor(
    private readonly base: Outcome,
    private readonly isPrompt: boolean,
    secrets: readonly string[],
  ) {
    this.mask = new LogMask(secrets);
  }

  /** Undefined unless the effect is a call of a model, or a tool call that a model made. */
  static of(effect: Effect, base: Outcome, secrets: readonly string[]): AgentLog | undefined {
    if (effect.type === 'model') return new AgentLog(base, effect.messages[0]?.role === 'user', secrets);
    return effect.type === 'tool' && effect.grant ? new AgentLog(base, false, secrets) : undefined;
  }

  /** `view` is called only for a heartbeat, so a reply that nobody could watch costs nothing here. */
  show(view: () => TurnView): void {
    this.view = view;
  }

  /** @param printed the last line of a tool's command. */
  window(printed = ''): Pick<LogWindow, 'last' | 'turn'> {
    const { mask, base } = this;
    const turn = `turn ${Number.parseInt(keyParts(base).part, 10)}`;
    const input = mask.unfinished(shown(base.input).replace(/…$/, ''));
    if (base.type === 'tool')
      return { last: clip(`${turn}: ${printed ? `${input.split(' ')[0]}: ${printed}` : input}`, LINE_CHARS) };

    const { status, model, text = '' } = this.view?.() ?? {};
    const masked = mask.unfinished(shown(text));
    const doing = status && clip(`${turn}: ${mask.lines(shown(status)).replace(/\s+/g, ' ')}`, STATUS_CHARS);
    const line = masked.trimEnd().split('\n').at(-1) as string;
    // Decoding as a stream leaves out a character that the cut has divided.
    const start = new TextDecoder().decode(Buffer.from(masked).subarray(0, TEXT_BYTES), { stream: true });
    return {
      last: doing ?? `${turn}: ${line.slice(-LINE_CHARS / 3).replace(/^[\udc00-\udfff]/, '')}`,
      turn: {
        prompt: this.isPrompt ? input : undefined,
        status: doing ?? `${turn}: ${model} answers`,
        model,
        text: start,
      },
    };
  }
}
