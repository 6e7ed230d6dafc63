// A subagent's worktree is made in a folder that belongs to its lead. A sandbox's rules are fixed when it starts, so
// only a folder that exists beforehand lets a lead read worktrees that are made later, and no others.
import { mayDelegate, type TaskSpec } from '../../core/task.ts';
import type { Database } from '../../store/database.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import { findTask, type TaskRow } from '../../store/tasks.ts';

/** The pieces of work above the task's own, outermost first. Each is named by its first task, so a resume changes none. */
export function leadsOf(db: Database, task: TaskRow): string[] {
  return withLeads(db, task).slice(0, -1);
}

/** What `leadsOf` gives for the task's subagents. Undefined if it may have none. */
export function leadsOfSubagents(db: Database, task: TaskRow, spec: TaskSpec): string[] | undefined {
  return mayDelegate(spec) ? withLeads(db, task) : undefined;
}

function withLeads(db: Database, task: TaskRow): string[] {
  const firstId = new PieceOfWork(db, task).taskIds.at(-1) ?? task.id;
  const parentId = firstId === task.id ? task.parent_id : findTask(db, firstId)?.parent_id;
  const parent = parentId ? findTask(db, parentId) : undefined;
  return [...(parent ? withLeads(db, parent) : []), firstId];
}
