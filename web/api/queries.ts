import {
  keepPreviousData,
  queryOptions,
  useInfiniteQuery,
  useMutation,
  useQueries,
  useQuery,
  useQueryClient,
} from '@tanstack/react-query';
import { useState } from 'react';
import type { z } from 'zod';
import type { Inbox } from '../../src/core/inbox.ts';
import { isLive } from '../../src/core/outcome.ts';
import type { Usage } from '../../src/core/usage.ts';
import type { TaskDetail, Workstate } from '../../src/core/views.ts';
import type * as ApprovalSchemas from '../../src/http/schemas/approvals.ts';
import type * as LandingSchemas from '../../src/http/schemas/landing.ts';
import type * as Views from '../../src/http/schemas/views.ts';
import { keyOf } from '../model/inbox.ts';
import { get, taskPath } from './client.ts';

export type TaskSnapshot = z.infer<typeof Views.Timeline>;
export type Changes = z.infer<typeof Views.Changes>;
export type Landing = z.infer<typeof LandingSchemas.Landing>;
export type Project = z.infer<typeof Views.Projects>['projects'][number];

// The page polls instead of streaming, because a browser allows only six connections to a server for all its tabs
// together.
const POLL_MS = 1000;
const SLOW_POLL_MS = 5000;
/** With more tasks than this, the interval between polls grows in proportion. */
const TASKS_PER_POLL = 2000;
const ITEMS_PER_POLL = 300;

/** A request that has no answer after this long is given up, so that a dead connection cannot end the polling. */
const GIVE_UP_MS = 30_000;

function queryFor<Result>(path: string, giveUpMs = GIVE_UP_MS) {
  return {
    queryKey: [path],
    queryFn: ({ signal }: { signal: AbortSignal }) =>
      get<Result>(path, AbortSignal.any([signal, AbortSignal.timeout(giveUpMs)])),
  };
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

/** Reads the inbox. Unless it is `whole`, a backlog of old failures is only counted, so that it cannot slow the page. */
export function useInbox({ inBackground = false, whole = false } = {}) {
  const query = queryFor<Inbox>(`/inbox?all=true${whole ? '' : `&recent=${ITEMS_PER_POLL}`}`);
  return useQuery({
    ...query,
    queryKey: ['inbox', whole],
    placeholderData: keepPreviousData,
    refetchIntervalInBackground: inBackground,
    refetchInterval: ({ state: { data } }) =>
      (inBackground ? SLOW_POLL_MS : POLL_MS) * Math.max(1, (data?.items.length ?? 0) / ITEMS_PER_POLL),
  });
}

/** Returns a function that takes items off the list at once, before the server is asked for the inbox again. */
export function useDropFromInbox() {
  const queries = useQueryClient();
  return (ids: string[]) => {
    const dropped = new Set(ids);
    queries.setQueriesData<Inbox>(
      { queryKey: ['inbox'] },
      (inbox) => inbox && { ...inbox, items: inbox.items.filter((item) => !dropped.has(keyOf(item))) },
    );
  };
}

/** Polls the calls that wait for a person: all, or those `below` a task or batch. A list is not kept after its view. */
export function useApprovals({ below = '', enabled = true } = {}) {
  const path = below ? `/approvals?ids=${below}` : '/approvals';
  return useQuery({
    ...queryFor<z.infer<typeof ApprovalSchemas.Approvals>>(path),
    enabled,
    refetchInterval: POLL_MS,
    gcTime: 0,
  });
}

export function useLandings() {
  return useQuery({
    ...queryFor<z.infer<typeof LandingSchemas.Landings>>('/landings'),
    refetchInterval: ({ state: { data } }) =>
      data?.landings.some(({ state }) => state === 'running') ? POLL_MS / 2 : SLOW_POLL_MS,
  });
}

export function useAgents() {
  return useQuery({ ...queryFor<{ agents: Workstate[] }>('/agents'), refetchInterval: 2 * POLL_MS });
}

export function useProjects() {
  return useQuery({ ...queryFor<z.infer<typeof Views.Projects>>('/projects'), refetchInterval: SLOW_POLL_MS });
}

/** The server reads every stored task for this, so it is asked seldom. */
export function useUsage(filters: Record<string, string>) {
  return useQuery({ ...queryFor<Usage>(`/usage?${new URLSearchParams(filters)}`), refetchInterval: 3 * SLOW_POLL_MS });
}

function detailQuery(id: string, { once = false } = {}) {
  return queryOptions({
    ...queryFor<TaskDetail>(taskPath(id)),
    refetchInterval: ({ state: { data, error } }) => {
      if (once) return false;
      return data && !error && !isLive(data.status) ? 2 * POLL_MS : POLL_MS;
    },
  });
}

export function useDetail(id: string, options?: { once: boolean }) {
  return useQuery(detailQuery(id, options));
}

/** A task and the tasks that resume it. */
export interface Piece {
  /** Oldest first. */
  tasks: TaskDetail[];
  /** The task that is at work, or else the latest. */
  current: TaskDetail;
  /** The task that left the files as they are. A resume that has not started has changed nothing. */
  lastStarted: TaskDetail;
}

/** Reads the piece of work that a task belongs to, and follows it when it is resumed. */
export function usePiece(id: string): { piece?: Piece; error: Error | null } {
  const { data, error } = useDetail(id);
  const members = data?.piece ?? [];
  const details = useQueries({
    queries: members.map(({ task_id, status }, index) => ({
      ...detailQuery(task_id, { once: index < members.length - 1 && !isLive(status) }),
      // The status is part of the key, so that an earlier task is read once more when it has ended.
      ...(task_id !== id && { queryKey: [taskPath(task_id), status] }),
    })),
  });
  const tasks = details.flatMap((detail) => detail.data ?? []);
  const [shown, setShown] = useState<TaskDetail[]>([]);
  const isComplete = tasks.length === members.length;
  if (isComplete && tasks.some((task, index) => task !== shown[index])) setShown(tasks);

  const latest = shown.at(-1);
  if (!latest) return { error: error ?? details.find((detail) => detail.error)?.error ?? null };
  const current = shown.find(({ status }) => isLive(status)) ?? latest;
  const lastStarted = shown.findLast(({ started_at }) => started_at !== null) ?? latest;
  return { piece: { tasks: shown, current, lastStarted }, error };
}

export function useTree(id: string) {
  return useQuery({
    ...queryFor<TaskSnapshot>(taskPath(id, 'tree')),
    refetchInterval: ({ state: { data } }) => {
      const allEnded = data?.tasks.every((task) => !isLive((task.latest ?? task).status));
      // An ended task can still be resumed.
      return pollIntervalFor(data) * (allEnded ? SLOW_POLL_MS / POLL_MS : 1);
    },
  });
}

/** The server runs git for a diff, which can be slow. No diff is kept after its view, so none is ever shown stale. */
function changesQuery(id: string) {
  return { ...queryFor<Changes>(`${taskPath(id, 'diff')}?piece=true`, 10 * GIVE_UP_MS), gcTime: 0 };
}

/**
 * Reads the diff of a piece of work. It is read again only when the piece's status or worktree changes or a person
 * takes it over, and at long intervals while a task with a worktree is live.
 */
export function useChanges({ current: { task_id, status, attach }, lastStarted: { outcome } }: Piece) {
  const query = changesQuery(task_id);
  return useQuery({
    ...query,
    queryKey: [...query.queryKey, status, outcome.worktree, attach.attached, attach.files_changed],
    refetchInterval: isLive(status) && outcome.worktree !== undefined && 2 * SLOW_POLL_MS,
  });
}

export function useLatestChanges(id: string) {
  return useQuery(changesQuery(id));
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
