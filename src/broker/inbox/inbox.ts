import { ErrandError } from '../../core/errors.ts';
import { INBOX_KINDS, type Inbox, type InboxQuery } from '../../core/inbox.ts';
import type { Environment } from '../../core/settings.ts';
import type { Caller } from '../../core/task.ts';
import { shortId } from '../../core/text.ts';
import { callerOfBatch } from '../../store/batches.ts';
import type { Database } from '../../store/database.ts';
import {
  candidatesIn,
  candidatesOfCallers,
  certainCandidateCounts,
  isDismissed,
  saveDismissal,
  type Waiting,
  whatWaits,
} from '../../store/inbox.ts';
import { latestTaskOfPiece } from '../../store/piece-of-work.ts';
import type { Store } from '../../store/store.ts';
import { descendantsOf, findTask, rootOf, type TaskRow } from '../../store/tasks.ts';
import { approvalsFor } from '../approvals.ts';
import { canSee, resolveIds, unique } from '../scope.ts';
import { approvalItem } from './approvals.ts';
import { confirmCandidates } from './candidates.ts';
import { itemOf, sharedCommands } from './items.ts';
import { ownerTestFor } from './owners.ts';
import { CurrentProject } from './project.ts';

// Whose inbox has which pieces of work. `whatWaits` in store/inbox.ts decides whether a piece waits at all.

interface Found {
  waiting: Waiting[];
  elsewhere: number;
  older?: number;
}

export async function readInbox(store: Store, env: Environment, caller: Caller, query?: InboxQuery): Promise<Inbox> {
  const { db } = store;
  const project = caller.kind === 'user' && !query?.all ? new CurrentProject(store, caller.cwd) : undefined;
  const { waiting, elsewhere, ...older } = await findWaiting(store, env, caller, project, query?.recent);
  const pending = approvalsFor(db, caller);
  const approvals = pending.filter(({ task_id }) => {
    const task = findTask(db, task_id);
    return task && (project?.hasTask(task) ?? isOwn(db, caller, task));
  });
  const urgency = ({ kind }: Waiting) => INBOX_KINDS.indexOf(kind);
  waiting.sort((a, b) => urgency(a) - urgency(b) || a.piece.latest.seq - b.piece.latest.seq);
  const entries = waiting.map((each) => ({ ...each, item: itemOf(db, caller, each) }));
  return {
    items: [...approvals.map((each) => approvalItem(db, each, caller.kind)), ...entries.map(({ item }) => item)],
    elsewhere: elsewhere + (project ? pending.length - approvals.length : 0),
    ...older,
    next: sharedCommands(db, caller, entries),
  };
}

/** Gives the latest task of each piece whose item went. An id that has no item is passed over. */
export function dismissItems(store: Store, caller: Caller, ids: string[]): Promise<{ task_ids: string[] }> {
  const { db } = store;
  const dismiss = () => {
    const tasks = unique(resolveIds(db, caller, ids).map((task) => latestTaskOfPiece(db, task)));
    const foreign = tasks.find((task) => !isOwn(db, caller, task));
    if (foreign) {
      const cause = `Somebody else started task ${shortId(foreign.id)}, and an agent may dismiss only its own work.`;
      throw new ErrandError('access_denied', cause);
    }
    const listed = tasks.filter((task) => waitingFor(db, caller, task));
    for (const task of listed) saveDismissal(db, task, { byTask: caller.task !== undefined });
    return { task_ids: listed.map((task) => task.id) };
  };
  return store.write(dismiss, { notify: true });
}

async function findWaiting(
  store: Store,
  env: Environment,
  caller: Caller,
  project: CurrentProject | undefined,
  recent: number | undefined,
): Promise<Found> {
  const { db } = store;
  if (caller.task) return { waiting: waitingBelow(db, caller, caller.task.id), elsewhere: 0 };
  const confirm = (candidates: TaskRow[]) => confirmCandidates(store, env, candidates);
  if (caller.kind === 'agent')
    return { waiting: await confirm(candidatesOfCallers(db, ownerTestFor(caller))), elsewhere: 0 };

  const folders: string[] = [];
  let here = 0;
  let elsewhere = 0;
  for (const { cwd, count } of certainCandidateCounts(db)) {
    if (!project || project.hasFolder(cwd)) {
      folders.push(cwd);
      here += count;
    } else {
      elsewhere += count;
    }
  }
  const older = recent !== undefined && here > recent && { older: here - recent };
  const confirmed = await confirm(candidatesIn(db, folders, recent ?? Number.MAX_SAFE_INTEGER));
  const waiting = confirmed.filter(({ piece }) => !project || project.hasTask(piece.latest));
  return { waiting, elsewhere: elsewhere + confirmed.length - waiting.length, ...older };
}

function waitingBelow(db: Database, caller: Caller, taskId: string): Waiting[] {
  const own = [taskId, ...(caller.task?.resumedIds ?? [])].flatMap((id) => findTask(db, id) ?? []);
  const latestTasks = unique(own.flatMap((task) => descendantsOf(db, task)).map((each) => latestTaskOfPiece(db, each)));
  return latestTasks.flatMap((latest) => (canSee(caller, latest) && waitingFor(db, caller, latest)) || []);
}

function waitingFor(db: Database, caller: Caller, latest: TaskRow): Waiting | undefined {
  const isTask = caller.task !== undefined;
  return isDismissed(db, latest, { forTask: isTask }) ? undefined : whatWaits(db, latest, { forParent: isTask });
}

function isOwn(db: Database, caller: Caller, task: TaskRow): boolean {
  if (caller.task || caller.kind === 'user') return canSee(caller, task);
  return ownerTestFor(caller)(callerOfBatch(db, rootOf(db, task).batch_id) ?? '');
}
