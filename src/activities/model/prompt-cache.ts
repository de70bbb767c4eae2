/**
 * Claude caches a prompt only up to where the request asks for it. Writing to the cache costs a quarter more than plain
 * input, and reading a tenth of it. So a request asks only for what will probably be sent again.
 */
import type { LanguageModelV3Prompt } from '@ai-sdk/provider';
import { sha256 } from '../../system/hash.ts';
import type { Model } from './resolve.ts';
import type { Turn } from './turn.ts';

/** How long the provider keeps an entry. */
const LIFETIME_MS = 5 * 60_000;
const MAX_REMEMBERED = 1_000;
const CACHED = { anthropic: { cacheControl: { type: 'ephemeral' } } };

/** When each opening (tools, system text and examples) was last sent, by its digest. */
const openings = new Map<string, number>();

/** An agent that was given tools is expected to use them. One that only has the default tools often answers at once. */
export function willGoOn({ effect: { turn, grant, continues }, tools }: Turn): boolean {
  return turn > 1 || continues !== undefined || (tools.length > 0 && (grant.tools ?? grant.identity) !== undefined);
}

/** Whether another step has just sent the same opening, as the items of a loop do. */
export function isOpeningRepeated({ system, tools, messages, exampleCount }: Turn, model: Model): boolean {
  const digest = sha256(JSON.stringify([model.model, system, tools, messages.slice(0, exampleCount)]));
  const last = openings.get(digest) ?? -Infinity;
  if (openings.size >= MAX_REMEMBERED) openings.clear();
  openings.set(digest, Date.now());
  return Date.now() - last < LIFETIME_MS;
}

/** @param opening the number of messages that other conversations share. */
export function markForCache(prompt: LanguageModelV3Prompt, opening: number, whole: boolean): void {
  // The provider looks back only 20 blocks for an entry, so the end of the last request is marked too.
  const lastReply = prompt.findLastIndex(({ role }) => role === 'assistant');
  const ends = [opening, ...(whole ? [lastReply > opening ? lastReply : 0, prompt.length] : [])];
  for (const end of ends) {
    const message = prompt[end - 1];
    if (message) message.providerOptions = CACHED;
  }
}
