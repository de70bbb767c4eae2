/** A worker's way to the cache, which it keeps within `cache.max_size_mb`. */

import type { Endpoint } from '../../client/connection/endpoint.ts';
import { cacheStore } from '../../client/storage/cache.ts';
import type { CacheStore } from '../../client/storage/store.ts';
import type { Project } from '../../project/project.ts';
import type { Settings } from '../../project/settings.ts';
import type { RunContext } from '../../protocol/effects.ts';

/** No entry takes less of a disk. */
const BLOCK_BYTES = 4096;
/** The share of the limit that is freed at once, so that the entries need not be listed after each new one. */
const HEADROOM = 0.1;
const MAX_RUNS = 100;

const onDisk = (bytes: number) => Math.max(1, Math.ceil(bytes / BLOCK_BYTES)) * BLOCK_BYTES;

export class Cache {
  /** By journal: qanat.yaml is read once for each run, and not for each of its steps. */
  private readonly stores = new Map<string, Promise<CacheStore>>();
  /** Since the entries were last listed. */
  private writtenBytes = Infinity;
  private isEvicting = false;

  constructor(
    private readonly project: Project,
    private readonly endpoint: Endpoint,
    private readonly settings: () => Promise<Settings>,
  ) {}

  storeFor({ journal }: RunContext): Promise<CacheStore> {
    let store = this.stores.get(journal);
    if (store === undefined) {
      if (this.stores.size >= MAX_RUNS) this.stores.clear();
      store = this.open();
      this.stores.set(journal, store);
    }
    return store;
  }

  private async open(): Promise<CacheStore> {
    const settings = await this.settings();
    const store = await cacheStore(this.project, this.endpoint, settings);
    const maxBytes = settings.config.cache.max_size_mb * 2 ** 20;
    const put = async (name: string, text: string) => {
      const bytes = onDisk(Buffer.byteLength(text));
      if (bytes > maxBytes * (1 - HEADROOM)) throw new Error('It is too large for cache.max_size_mb in qanat.yaml.');
      await store.put(name, text);
      this.writtenBytes += bytes;
      if (!this.isEvicting) void this.evictWhileDue(store, maxBytes);
    };
    return { ...store, put };
  }

  /** No step waits for it. If it fails, so does the next step's own use of the store, which reports the cause. */
  private async evictWhileDue(store: CacheStore, maxBytes: number): Promise<void> {
    this.isEvicting = true;
    while (this.writtenBytes > maxBytes * HEADROOM) {
      this.writtenBytes = 0;
      await evict(store, maxBytes * (1 - HEADROOM)).catch(() => {});
    }
    this.isEvicting = false;
  }
}

/** Keeps the entries that were used last, as many as fit. */
async function evict(store: CacheStore, keptBytes: number): Promise<void> {
  const entries = [];
  for await (const entry of store.list()) entries.push(entry);
  let total = 0;
  for (const { name, bytes } of entries.sort((a, b) => b.usedAt - a.usedAt)) {
    total += onDisk(bytes);
    if (total > keptBytes) await store.delete(name);
  }
}
