/** A longer gap between two ticks means that the machine slept, or that this process was paused. */
const PAUSE_MS = 2000;
const MAX_PAUSES = 1000;

/** Measures time without the periods in which nothing could run. Its owner calls `tick` at least once a second. */
export class AwakeClock {
  private last = Date.now();
  private readonly pauses: { from: number; to: number }[] = [];

  tick(): number {
    const now = Date.now();
    if (now - this.last > PAUSE_MS && this.pauses.push({ from: this.last, to: now }) > MAX_PAUSES) this.pauses.shift();
    this.last = now;
    return now;
  }

  /** The milliseconds since `time`, less the pauses that this clock has seen. */
  since(time: number): number {
    const elapsed = this.tick() - time;
    return this.pauses.reduce((rest, { from, to }) => rest - Math.max(0, to - Math.max(from, time)), elapsed);
  }
}
