/** The entries under `models:` that name a coding agent: a program with tools of its own. This file needs no zod. */

export const CODING_PROVIDERS = ['codex', 'claude-code', 'gemini-cli', 'opencode'] as const;

type Coding<Entry> = Extract<Entry, { provider: (typeof CODING_PROVIDERS)[number] }>;

export const isCodingEntry = <Entry extends { provider: string }>(entry: Entry): entry is Coding<Entry> =>
  CODING_PROVIDERS.some((provider) => provider === entry.provider);
