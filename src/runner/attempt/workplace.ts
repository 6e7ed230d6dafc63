import { existsSync } from 'node:fs';
import { messageOf } from '../../core/errors.ts';
import type { TaskProcesses } from '../../core/processes.ts';
import { addNote, type TaskRecord } from '../../core/record.ts';
import type { TaskSpec } from '../../core/task.ts';
import type { Worktree } from '../../core/worktree.ts';
import { makeScratch } from '../../processes/scratch.ts';
import { createTaskProcesses } from '../../processes/task-processes.ts';
import { footprintsNear, saveFootprint } from '../../store/footprints.ts';
import { recordProcess } from '../../store/runners.ts';
import { ancestorsOf, type TaskRow } from '../../store/task-rows.ts';
import { type ChangeWatch, watchChanges } from '../../workspace/changes/watch.ts';
import type { CallingTask, Host, TaskConnection } from '../host.ts';
import type { Dependency } from './dependencies.ts';
import type { Recorder } from './recorder.ts';

/** Where an attempt works, with what it needs there. */
export interface Workplace {
  folder: string;
  processes: TaskProcesses;
  changes: ChangeWatch;
  connection: TaskConnection;
}

interface Occupant {
  task: TaskRow;
  record: TaskRecord;
  recorder: Recorder;
  recovering: boolean;
  caller: CallingTask;
}

const worktrees = () => import('../../workspace/worktree/index.ts');

/** A task that is resumed or recovered goes on in the worktree that it has. */
export function needsNewWorktree(spec: TaskSpec, record: TaskRecord): boolean {
  return spec.worktree && (record.settingUp || !record.worktree || !existsSync(record.worktree.path));
}

export async function makeWorktree(host: Host, task: TaskRow, spec: TaskSpec, after: Dependency[]): Promise<Worktree> {
  const { env, store } = host;
  const { createWorktree, snapshotCheckout } = await worktrees();
  // What came before a task may have changed the checkout, by working in it or by being merged.
  const snapshot = after.length > 0 ? snapshotCheckout(spec.cwd, env) : host.snapshots.of(task.batch_id, spec.cwd, env);
  return createWorktree({
    snapshot: await snapshot,
    cwd: spec.cwd,
    taskId: task.id,
    home: store.home,
    include: spec.settings.worktree_include,
    inherit: after.flatMap(({ worktree }) => worktree ?? []),
    env,
  });
}

/** What the set-up command made is not the task's work. */
export async function markWorktreeStart(host: Host, worktree: Worktree): Promise<Worktree> {
  return (await worktrees()).markStart(worktree, host.env);
}

export function openWorkplace(host: Host, { task, record, recorder, recovering, caller }: Occupant): Workplace {
  const { env, store } = host;
  const { db } = store;
  const { cwd: folder, settings } = caller.spec;
  const connection = host.connect(caller);
  const processes = createTaskProcesses({
    taskId: task.id,
    ancestors: ancestorsOf(task),
    folder,
    worktree: record.worktree,
    settings,
    env,
    home: store.home,
    keyVariables: db.redactor.variables,
    brief: [caller.spec.goal, caller.spec.context].join('\n'),
    beforeSpawn: () => connection.listen(),
    record: (identity) => recorder.write(() => recordProcess(db, task.id, identity)),
    warn: (text) => recorder.observe({ type: 'warning', text }),
  });
  const changes = watchChanges({
    taskId: task.id,
    folder,
    env,
    recovering,
    scratch: () => makeScratch(task.id),
    footprints: {
      leave: (footprint) => void recorder.write(() => saveFootprint(db, footprint)),
      // As a write, so that it sees the footprints that this runner has yet to commit.
      near: (near, since) => store.write(() => footprintsNear(db, near, since), { patient: true }),
    },
  });
  return { folder, processes, changes, connection };
}

/** Once the task's processes are gone. What earlier attempts measured is kept. */
export async function measureFiles(workplace: Workplace | undefined, record: TaskRecord): Promise<void> {
  if (!workplace) return;
  const { modified, maybe, warnings } = await workplace.changes.finish();
  const certain = new Set([...record.filesModified, ...modified]);
  record.filesModified = [...certain].sort();
  record.filesMaybeModified = [...new Set([...record.filesMaybeModified, ...maybe])].filter(
    (path) => !certain.has(path),
  );
  for (const warning of warnings) addNote(record.warnings, warning);
}

/** Removes a worktree that holds no work. The record still names it, for the tasks that come after this one. */
export async function tidyWorktree(host: Host, record: TaskRecord): Promise<void> {
  if (!record.worktree) return;
  try {
    const { discardWorktree, settleWorktree } = await worktrees();
    // No agent has been in one that is half set up, and a resume must start over.
    await (record.settingUp ? discardWorktree : settleWorktree)(record.worktree, host.env);
  } catch (error) {
    addNote(record.warnings, `its worktree was kept, because it could not be inspected: ${messageOf(error)}`);
  }
}
