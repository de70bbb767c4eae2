const KIB = 1024;
const MIB = 1024 * KIB;

/** The stated limits. Past one, the answer is a refusal that names it. */
export const LIMITS = {
  /** One definition, with its aliases expanded. */
  definitionBytes: MIB,
  /** Steps inside steps, and brackets inside an expression. */
  nesting: 100,
  /** One value, as JSON. */
  valueBytes: 64 * MIB,
  /** One value, where workers have no storage in common and it has to travel inside a Temporal payload. */
  inlineValueBytes: MIB,
  /** What one workflow returns, such as a run's output with all its stores. It is written in one piece. */
  resultBytes: 200 * MIB,
  inlineResultBytes: 1.75 * MIB,
  /** What the log of one command keeps of each stream: half of it from the start, and half from the end. */
  logBytes: 512 * KIB,
  /** The same where workers have no storage in common. */
  inlineLogBytes: 64 * KIB,
  /** One line of a log. A longer one loses its middle. */
  logLineCharacters: 8000,
  /** How long a coding agent may run if its step has no `timeout`. */
  codingAgentMs: 3_600_000,
  /** The ids of a run's children grow from its own, and Temporal allows 1,000. */
  workflowIdBytes: 500,
  /** Temporal's SQL stores allow 255, and its own partitions add a prefix. */
  queueNameCharacters: 200,
  /** Lists and maps inside one value. */
  valueDepth: 500,
  /** One value inside a command: Linux allows 128 KiB for an argument or a variable. */
  commandValueBytes: 120 * KIB,
  /** All the values inside one command. Linux allows 2 MiB for variables and arguments, and a value is often both. */
  commandDataBytes: 800 * KIB,
  commandValues: 10_000,
  fanOutItems: 1_000_000,
  graphNodes: 5_000,
  /** The branches and workers of all the fan-outs of one DOT pipeline. */
  dotBranches: 500,
  /** The visits of all the nodes of one Attractor graph. */
  dotVisits: 100_000,
  questionsPerRun: 1_000,
  sleepDays: 3660,
  /** The key of a lock, and the type or the key of an event that a step waits for. */
  keyCharacters: 200,
  /** How many may hold one lock. */
  lockHolders: 1_000,
  /** For a `wait` that begins later, the newest events of one type and key are kept: at least this long, and this much. */
  keptEventDays: 30,
  keptEventBytes: MIB,
  /** The rounds of a loop without effects that have a record, apart from those that fail. */
  recordedRounds: 100,
  /** The times of a schedule in one `qanat trigger --from --to`. */
  backfillSlots: 1_000,
  webhookBytes: 25 * MIB,
  /** Runs that follow one from another, by events and `on_settle`, after the first. */
  chainDepth: 8,
} as const;

export function formatBytes(bytes: number): string {
  const [unit, name] = bytes >= MIB ? [MIB, 'MiB'] : [KIB, 'KiB'];
  return `${Number((bytes / unit).toFixed(1))} ${name}`;
}
