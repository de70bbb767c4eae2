/** What workers say to the ledger of a run. Each message may be sent any number of times. */

/** Update that takes `Charge[]` and gives a `ChargeResult` for each. */
export const CHARGE_UPDATE = 'charge';
/** Signal that takes a `Settlement`. As a signal it needs no worker to be up, so it never holds up one that drains. */
export const SETTLE_SIGNAL = 'settle';
/** Signal that takes `{keys}`, and settles those charges at no cost. */
export const FORGET_SIGNAL = 'forget';

/** Made before a model is called. A second charge under an open key replaces the first. */
export interface Charge {
  key: string;
  /** It starts an agent. */
  spawn: boolean;
  /** The least that the call can make do with, and the most that it can use. */
  minUsd: number;
  maxUsd: number;
  /** Of a coding agent that is running: what it has cost. That counts at once, and the charge is refused at the cap. */
  soFarUsd?: number;
}

export type ChargeResult =
  | { type: 'granted'; usd: number }
  /** It fits if the calls in flight cost less than they reserved. */
  | { type: 'wait' }
  | { type: 'refused'; message: string };

export interface Settlement {
  key: string;
  /** Null when nobody knows what the call cost: then all that it reserved counts as spent. */
  usd: number | null;
}
