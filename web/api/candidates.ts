import { useQuery } from '@tanstack/react-query';
import { messageOf } from '../../src/core/errors.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { get, taskPath } from './client.ts';
import type { Changes } from './queries.ts';

/** A piece of work that may be landed, with its files or the reason why they cannot be read. */
export interface Candidate {
  task: TaskDetail;
  changes?: Changes;
  problem?: string;
}

/** This leaves the browser some connections for the rest of the page. */
const READ_AT_ONCE = 3;

/** Reads pieces of work once, with the unmerged work that they came after, in the order in which they were submitted. */
export function useCandidates(ids: string[]) {
  return useQuery({
    queryKey: ['candidates', ids],
    queryFn: ({ signal }) => readAll(ids, signal),
    staleTime: 'static',
    gcTime: 0,
  });
}

async function readAll(ids: string[], signal: AbortSignal): Promise<Candidate[]> {
  const candidates = new Map<string, Candidate>();
  const known = new Set(ids);
  const unread = [...ids];
  while (unread.length > 0) {
    for (const candidate of await Promise.all(unread.splice(0, READ_AT_ONCE).map((id) => read(id, signal)))) {
      candidates.set(candidate.task.task_id, candidate);
      for (const { task_id } of candidate.changes?.inherited ?? []) {
        if (!known.has(task_id)) unread.push(task_id);
        known.add(task_id);
      }
    }
  }
  const firstOf = ({ task }: Candidate) => task.piece[0] ?? task;
  return [...candidates.values()].sort(
    (a, b) => firstOf(a).created_at - firstOf(b).created_at || firstOf(a).task_index - firstOf(b).task_index,
  );
}

async function read(id: string, signal: AbortSignal): Promise<Candidate> {
  // The diff is read first, so that the evidence is never older than the digest.
  const files = await get<Changes>(`${taskPath(id, 'diff')}?stat=true`, signal).then(
    (changes) => ({ changes }),
    (error: unknown) => ({ problem: messageOf(error) }),
  );
  const named = await get<TaskDetail>(taskPath(id), signal);
  const { latest } = named.outcome;
  return { ...files, task: latest ? await get<TaskDetail>(taskPath(latest.task_id), signal) : named };
}
