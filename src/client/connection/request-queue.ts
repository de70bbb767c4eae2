import { isOutage } from './errors.ts';

/** More would only wait inside the server, where the time counts against their deadlines. */
const MAX_IN_FLIGHT = 32;

/** Lets a limited number of requests be in flight. The others wait for their turn, in order. */
export class RequestQueue {
  private inFlight = 0;
  private answers = 0;
  private readonly waiting: { resolve(): void; reject(error: unknown): void }[] = [];

  async run<T>(request: () => Promise<T>): Promise<T> {
    if (this.inFlight < MAX_IN_FLIGHT) this.inFlight++;
    else await new Promise<void>((resolve, reject) => this.waiting.push({ resolve, reject }));
    const answersBefore = this.answers;
    try {
      const result = await request();
      this.answers++;
      return result;
    } catch (error) {
      // The server has answered nobody meanwhile. Each of the others would take as long to find that out.
      if (isOutage(error) && this.answers === answersBefore)
        for (const { reject } of this.waiting.splice(0)) reject(error);
      throw error;
    } finally {
      const next = this.waiting.shift();
      if (next) next.resolve();
      else this.inFlight--;
    }
  }
}
