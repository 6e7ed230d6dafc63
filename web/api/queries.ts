import { keepPreviousData, useInfiniteQuery, useMutation, useQuery, useQueryClient } from '@tanstack/react-query';
import type { z } from 'zod';
import { isLive } from '../../src/core/outcome.ts';
import type { TaskDetail, Workstate } from '../../src/core/views.ts';
import type * as Views from '../../src/http/schemas/views.ts';
import { get, taskPath } from './client.ts';

export type TaskSnapshot = z.infer<typeof Views.Timeline>;
export type Project = z.infer<typeof Views.Projects>['projects'][number];

// State is polled, not streamed: a browser has six connections to a server for all its tabs together.
const POLL_MS = 1000;
const SLOW_POLL_MS = 5000;
const TASKS_PER_POLL = 2000;

function queryFor<Reply>(path: string) {
  return { queryKey: [path], queryFn: ({ signal }: { signal: AbortSignal }) => get<Reply>(path, signal) };
}

function pollIntervalFor({ tasks }: Pick<TaskSnapshot, 'tasks'> = { tasks: [] }): number {
  return POLL_MS * Math.max(1, tasks.length / TASKS_PER_POLL);
}

/** `inBackground` is slow, and goes on in a hidden tab, whose title counts the stuck tasks. */
export function useNow({ inBackground = false } = {}) {
  return useQuery({
    ...queryFor<TaskSnapshot>('/now?recent=20'),
    structuralSharing: false,
    refetchIntervalInBackground: inBackground,
    refetchInterval: ({ state }) =>
      Math.max(pollIntervalFor(state.data), inBackground && !state.error ? SLOW_POLL_MS : 0),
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
    refetchInterval: ({ state: { data } }) => !once && (data && !isLive(data.status) ? SLOW_POLL_MS : POLL_MS),
  });
}

export function useTree(id: string) {
  return useQuery({
    ...queryFor<TaskSnapshot>(taskPath(id, 'tree')),
    refetchInterval: ({ state: { data } }) =>
      !data?.tasks.every(({ status }) => !isLive(status)) && pollIntervalFor(data),
  });
}

/** It takes git, so it is read again only when the task or its worktree has changed state, or slowly while live. */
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
    // Reading again means reading every page, so a list that was scrolled far keeps still.
    refetchInterval: ({ state: { data } }) => (data?.pages.length ?? 0) <= 1 && SLOW_POLL_MS,
    refetchOnWindowFocus: false,
    gcTime: 0,
  });
}

/** Something that the user does, after which whatever is on the page is read again. */
export function useAction<Input, Reply>(act: (input: Input) => Promise<Reply>) {
  const queries = useQueryClient();
  return useMutation({ mutationFn: act, onSettled: () => void queries.invalidateQueries() });
}

export type { TaskSnapshot as Timeline }; // FORWARD
