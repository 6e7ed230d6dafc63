import { keepPreviousData, useInfiniteQuery, useMutation, useQuery, useQueryClient } from '@tanstack/react-query';
import type { z } from 'zod';
import { isLive } from '../../src/core/outcome.ts';
import type { TaskDetail, Workstate } from '../../src/core/views.ts';
import type * as Views from '../../src/http/schemas/views.ts';
import { get, taskPath } from './client.ts';

export type TaskSnapshot = z.infer<typeof Views.Timeline>;
export type Project = z.infer<typeof Views.Projects>['projects'][number];

// The page polls instead of streaming, because a browser allows only six connections to a server for all its tabs
// together.
const POLL_MS = 1000;
const SLOW_POLL_MS = 5000;
/** With more tasks than this, the interval between polls grows in proportion. */
const TASKS_PER_POLL = 2000;

function queryFor<Result>(path: string) {
  return { queryKey: [path], queryFn: ({ signal }: { signal: AbortSignal }) => get<Result>(path, signal) };
}

function pollIntervalFor({ tasks }: Pick<TaskSnapshot, 'tasks'> = { tasks: [] }): number {
  return POLL_MS * Math.max(1, tasks.length / TASKS_PER_POLL);
}

/**
 * Polls the live and recent tasks. With `inBackground`, polling is slower but goes on in a hidden tab, because the
 * tab's title shows how many tasks are stuck.
 */
export function useNow({ inBackground = false } = {}) {
  return useQuery({
    ...queryFor<TaskSnapshot>('/now?recent=20'),
    structuralSharing: false,
    refetchIntervalInBackground: inBackground,
    refetchInterval: ({ state }) => {
      const shortest = inBackground && !state.error ? SLOW_POLL_MS : 0;
      return Math.max(pollIntervalFor(state.data), shortest);
    },
  });
}

export function useAgents() {
  return useQuery({ ...queryFor<{ agents: Workstate[] }>('/agents'), refetchInterval: 2 * POLL_MS });
}

export function useProjects() {
  return useQuery({ ...queryFor<z.infer<typeof Views.Projects>>('/projects'), refetchInterval: SLOW_POLL_MS });
}

export function useDetail(id: string, { once = false } = {}) {
  return useQuery({
    ...queryFor<TaskDetail>(taskPath(id)),
    refetchInterval: ({ state: { data } }) => {
      if (once) return false;
      return data && !isLive(data.status) ? SLOW_POLL_MS : POLL_MS;
    },
  });
}

export function useTree(id: string) {
  return useQuery({
    ...queryFor<TaskSnapshot>(taskPath(id, 'tree')),
    refetchInterval: ({ state: { data } }) => {
      const allEnded = data?.tasks.every(({ status }) => !isLive(status));
      return allEnded ? false : pollIntervalFor(data);
    },
  });
}

/**
 * Reads a task's diff. The server runs git for this, so the diff is read again only when the task's status or worktree
 * changes, and at long intervals while a task with a worktree is live.
 */
export function useChanges({ task_id, status, outcome }: TaskDetail) {
  const query = queryFor<z.infer<typeof Views.Changes>>(taskPath(task_id, 'diff'));
  return useQuery({
    ...query,
    queryKey: [...query.queryKey, status, outcome.worktree],
    refetchInterval: isLive(status) && outcome.worktree !== undefined && 2 * SLOW_POLL_MS,
  });
}

export function useHistory(filters: Record<string, string>) {
  return useInfiniteQuery({
    queryKey: ['history', filters],
    queryFn: ({ pageParam, signal }) => {
      const query = new URLSearchParams({ ...filters, ...(pageParam && { before: pageParam }) });
      return get<z.infer<typeof Views.TaskPage>>(`/tasks?${query}`, signal);
    },
    initialPageParam: '',
    getNextPageParam: ({ next }) => next,
    placeholderData: keepPreviousData,
    // A refetch reads every loaded page again, so polling stops once the user has scrolled beyond the first page.
    refetchInterval: ({ state: { data } }) => (data?.pages.length ?? 0) <= 1 && SLOW_POLL_MS,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
}

/** Wraps an action of the user's. After the action, all the data on the page is read again. */
export function useAction<Input, Result>(act: (input: Input) => Promise<Result>) {
  const queries = useQueryClient();
  return useMutation({ mutationFn: act, onSettled: () => void queries.invalidateQueries() });
}
