import { useEffect, useRef, useState } from 'preact/hooks';
import type { Fault } from '../../common/errors.ts';
import { RequestError, send } from './api.ts';

export const LIVE_MS = 500;
export const RETRY_MS = 1000;

export interface Resource<T> {
  /** The last that was read. It stays during an outage. */
  data?: T;
  error?: RequestError;
  reload(): void;
}

interface Reading<T> {
  /** The least pause before it is read again. Without one it is read once. */
  every?: number | ((data: T) => number | undefined);
  /** It is read again when this changes. */
  version?: string;
}

/** Reads JSON from the server, and keeps it up to date while the page is in view. */
export function useResource<T>(path: string | undefined, { every, version }: Reading<T> = {}): Resource<T> {
  const [state, setState] = useState<{ path: string; data?: T; error?: RequestError }>();
  const [reloads, setReloads] = useState(0);
  const pauseFor = useRef(every);
  pauseFor.current = every;

  useEffect(() => {
    if (path === undefined) return;
    const stop = new AbortController();
    const { signal } = stop;
    let last: string | undefined;
    const read = async (): Promise<number | undefined> => {
      try {
        const text = await (await send(path, { signal })).text();
        const data: T = JSON.parse(text);
        if (text !== last && !signal.aborted) setState({ path, data });
        last = text;
        return typeof pauseFor.current === 'function' ? pauseFor.current(data) : pauseFor.current;
      } catch (cause) {
        const error = cause instanceof RequestError ? cause : new RequestError(0, faultOf(cause));
        last = undefined;
        if (!signal.aborted) setState((old) => ({ path, data: old?.path === path ? old.data : undefined, error }));
        return error.isOutage || pauseFor.current ? RETRY_MS : undefined;
      }
    };
    void (async () => {
      for (let lastTook = 0; !signal.aborted; ) {
        const began = Date.now();
        const pause = await read();
        if (pause === undefined) return;
        // While reading stays slow the pause grows, so that looking at a busy worker takes little from it.
        const took = Date.now() - began;
        await rest(Math.min(Math.max(pause, 4 * Math.min(took, lastTook)), 10 * pause));
        lastTook = took;
      }
    })();
    return () => stop.abort();
  }, [path, version, reloads]);

  return { ...(state?.path === path && state), reload: () => setReloads((count) => count + 1) };
}

/** Waits this long, and then until the page is in view. */
export async function rest(ms: number): Promise<void> {
  await new Promise((wake) => setTimeout(wake, ms));
  if (document.hidden) await new Promise((wake) => document.addEventListener('visibilitychange', wake, { once: true }));
}

/** Something that a person asks for. */
export function useAction() {
  const [state, setState] = useState<{ isBusy?: boolean; fault?: Fault }>({});
  const act = async (work: () => Promise<unknown>) => {
    setState({ isBusy: true });
    setState(
      await work().then(
        () => ({}),
        (error) => ({ fault: faultOf(error) }),
      ),
    );
  };
  return { ...state, act };
}

const faultOf = (error: unknown): Fault =>
  error instanceof RequestError ? error.fault : { kind: 'setup', message: String(error) };

/** The present time. While `isLive`, the view is drawn again each second. */
export function useNow(isLive: boolean): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = isLive ? setInterval(() => tick(Date.now()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [isLive]);
  return Date.now();
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Qanat`;
  }, [title]);
}
