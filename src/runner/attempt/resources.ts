import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { failedCallsWarning, falseClaims, unmeasuredClaims, unopenedFileWarning } from '../../core/claims.ts';
import type { AgentEvent } from '../../core/events.ts';
import type { TaskProcesses } from '../../core/processes.ts';
import { agentOf } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import { makeScratch } from '../../processes/scratch.ts';
import { createTaskProcesses } from '../../processes/task-processes.ts';
import { saveToolActivity, toolActivityNear } from '../../store/modified-files.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import { recordProcess } from '../../store/runners.ts';
import { ancestorsOf, recordOf } from '../../store/tasks.ts';
import { descendantsOfTry } from '../../store/tries.ts';
import { type ChangeWatch, watchChanges } from '../../workspace/changes/watch.ts';
import { environmentIn, recordAround } from '../../workspace/worktree/environment.ts';
import type { WorktreeRecord } from '../../workspace/worktree/records.ts';
import type { TaskConnection } from '../services.ts';
import type { AttemptContext } from './context.ts';
import { leadsOfSubagents } from './leads.ts';

// What an attempt holds in its task's folder, and what it measures there once the agent has ended.

/** The processes, file watcher and socket of one attempt. They are opened once the task's folder is known. */
export interface AttemptResources {
  /** The task's spec as it really runs: `agent` may be a fallback, and `cwd` may be inside a worktree. */
  spec: TaskSpec;
  /** The worktree that holds the folder: the task's own, or that of one of its ancestors. */
  worktree: WorktreeRecord | undefined;
  subagentLeads: string[] | undefined;
  processes: TaskProcesses;
  changes: ChangeWatch;
  connection: TaskConnection;
}

export function openAttemptResources(context: AttemptContext): AttemptResources {
  const { services, task, recorder, monitor, isRecovering, dispatch } = context;
  const { env, store } = services;
  const { db } = store;
  const record = context.record();
  const folder = record.worktree?.folder ?? context.spec.cwd;
  const spec = {
    ...context.spec,
    agent: agentOf(context.spec, record),
    fallbacks: context.spec.fallbacks.slice(record.agentIndex),
    cwd: folder,
  };
  const resumedIds = new PieceOfWork(db, task).taskIds.slice(1);
  const subagentLeads = leadsOfSubagents(db, task, spec);
  const connection = services.connect({
    id: task.id,
    spec,
    resumedIds,
    discardedSubtasks: record.discardedSubtasks,
    whileWaiting: (wait) => monitor.whileWaiting(wait),
  });
  const worktree = recordAround(folder, env);
  const processes = createTaskProcesses({
    taskId: task.id,
    ancestors: ancestorsOf(task),
    folder,
    worktree: record.worktree,
    subagentLeads,
    settings: spec.settings,
    env: worktree ? environmentIn(worktree, env) : env,
    home: store.home,
    keyVariables: db.redactor.variables,
    brief: [spec.goal, spec.context].join('\n'),
    beforeSpawn: () => connection.listen(),
    record: (identity) => recorder.write(() => recordProcess(db, task.id, identity)),
    warn: (text) => {
      const event: AgentEvent = { type: 'warning', text };
      recorder.transcribe(event);
      dispatch({ type: 'agent', event });
    },
  });
  const changes = watchChanges({
    taskId: task.id,
    folder,
    scope: record.worktree?.path,
    env,
    recovering: isRecovering,
    scratch: () => makeScratch(task.id),
    toolActivity: {
      save: (activity) => void recorder.write(() => saveToolActivity(db, activity)),
      // This read is queued as a write, so that it sees the activity that this runner has not committed yet.
      near: (near, since) => store.write(() => toolActivityNear(db, near, since), { retryForever: true }),
    },
  });
  return { spec, worktree, subagentLeads, processes, changes, connection };
}

/** Call this once the task's processes are gone. The files that earlier attempts measured stay in the lists. */
export async function measureFiles({ record, dispatch }: AttemptContext, resources: AttemptResources): Promise<void> {
  const { modified, maybe, warnings } = await resources.changes.finish();
  const certain = new Set([...record().filesModified, ...modified]);
  const uncertain = new Set([...record().filesMaybeModified, ...maybe]);
  dispatch({
    type: 'files_measured',
    modified: [...certain].sort(),
    maybeModified: [...uncertain].filter((path) => !certain.has(path)),
  });
  dispatch({ type: 'warnings', warnings });
}

/** Warnings for the places where the agent's answer and errand's measurements disagree. */
export async function doubtsAboutAnswer(
  context: AttemptContext,
  resources: AttemptResources | undefined,
): Promise<string[]> {
  const { services, task, spec } = context;
  const { db } = services.store;
  const record = context.record();
  // Between two tries, the record already has the doubts about the last.
  if (!record.answered || record.nextTry) return [];
  const changedByDescendants = descendantsOfTry(db, task, record).flatMap((child) => recordOf(db, child).filesModified);
  const doubts = failedCallsWarning(record, changedByDescendants);
  // An agent that continues a conversation may well speak of what it did in an earlier task.
  if (spec.kind !== 'delegate' || spec.resumes) return doubts;

  const exists = (path: string) => existsSync(resolve(resources?.spec.cwd ?? spec.cwd, path));
  const unverifiable = (await resources?.changes.unverifiable(unmeasuredClaims(record, [], exists))) ?? [];
  doubts.push(...falseClaims(record, [...changedByDescendants, ...unverifiable], exists));
  // If the task came with a context, that may hold the text of the file that the goal names.
  if (spec.context) return doubts;
  return [...doubts, ...unopenedFileWarning(spec.goal, record, (path) => existsSync(resolve(spec.cwd, path)))];
}
