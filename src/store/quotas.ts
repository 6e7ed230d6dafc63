import type { Database } from './database.ts';

/** No quota runs for longer than a month, and a provider that states a wrong reset must not block an agent for good. */
const LONGEST_PAUSE_MS = 32 * 86_400_000;

export function exhaustQuota(db: Database, quota: string, statedReset: number): void {
  const resetsAt = Math.ceil(Math.min(statedReset, Date.now() + LONGEST_PAUSE_MS));
  db.run('INSERT OR REPLACE INTO exhausted_quotas (quota, resets_at) VALUES (?, ?)', quota, resetsAt);
}

/** Forgets that these quotas were used up, so that the tasks that wait for them try again. */
export function retryQuotas(db: Database, quotas: Iterable<string>): void {
  for (const quota of quotas) db.run('DELETE FROM exhausted_quotas WHERE quota = ?', quota);
}

/** The quotas that are used up, with the times of their resets. */
export function exhaustedQuotas(db: Database, now: number): Map<string, number> {
  const sql = 'SELECT quota, resets_at FROM exhausted_quotas WHERE resets_at > ?';
  return new Map(db.all<{ quota: string; resets_at: number }>(sql, now).map((row) => [row.quota, row.resets_at]));
}
