import { memoise } from '../expression/memoise.ts';
import { readScript } from './read-script.ts';
import { Findings, HOLE, Scan, type Slot, Unreadable } from './scan.ts';

export type Part = { code: string } | { data: string };

interface Analysis {
  /** The code around the data: one piece more than there are slots. */
  code: string[];
  slots: Slot[];
  untrusted: boolean;
}

/** Finds the place of each datum in a command. Only the code is read, so what the data hold can change nothing. */
export function analyse(parts: Part[]): Analysis {
  return analyseCode(parts.map((part) => ('code' in part ? part.code : HOLE)).join(''));
}

/** The message for a slot where no datum can stay text. */
export function refusalOf({ refusal }: Slot): string | undefined {
  return refusal && `A value cannot be kept as text ${refusal}.`;
}

const analyseCode = memoise((text): Analysis => {
  const code = text.split(HOLE);
  const findings = new Findings();
  try {
    if (code.length > 1) readScript(new Scan(text, findings), false);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    while (findings.slots.length < code.length - 1) findings.slots.push({ quoting: 'none', refusal: error.message });
  }
  return { code, slots: findings.slots, untrusted: findings.untrusted };
});
