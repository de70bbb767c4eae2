/** What a run's history holds of the settings and variables that it was launched with. It never holds a secret. */
import type { JsonMap } from '../common/json.ts';

/** What a request says of the process that launched it. It has names only. */
export interface Terminal {
  /** The variables that it has. */
  names: string[];
  /** The id under which the embedded worker holds their values. Absent in a fleet, where the worker's own are used. */
  id?: string;
  /** In a fleet, for a retry: the variables that have another value here than in the earlier run. */
  differs?: string[];
}

/** Where a secret is found when a step needs it: in the env file, in the worker's process, or in either. */
export type SecretSource = 'file' | 'worker' | 'either' | { digest: string };

/** Enough to find a secret in a text. `sum` is that of its UTF-16 code units. */
export interface Fingerprint {
  length: number;
  sum: number;
  digest: string;
}

export interface Snapshot {
  /** The sections of qanat.yaml that effects use. */
  config: JsonMap;
  /** The variables that are no secrets. Null for one that was not set. */
  values: Record<string, string | null>;
  /** The secrets that were set. One with a digest came from a terminal, and only that very value will do. */
  secrets: Record<string, SecretSource>;
  /** Of each secret. They are never `shared`. */
  fingerprints?: Record<string, Fingerprint>;
  /** Of the digests. */
  salt: string;
  /** The id under which the embedded worker holds the secrets that have a digest. */
  heldAs?: string;
  /** No terminal launched the run, or the first run of its chain. */
  byWorker?: true;
}

export interface SavedSettings {
  /**
   * The snapshot, encrypted with the workspace's key. Nobody can tell for certain that a value is no secret, so whoever
   * can only read the history gets none.
   */
  encrypted: string;
  /** For other workspaces, if the run can move: the snapshot without all that only might be a secret. */
  shared?: Snapshot;
  /**
   * For each variable that the run uses and that is no secret, the start of a digest of its value. With it, a client can
   * tell that it has another value. The salt is the run's `journal`.
   */
  digests: Record<string, string>;
}
