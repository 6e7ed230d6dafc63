import { existsSync } from 'node:fs';
import type { Attachment } from '../core/attach.ts';
import { addNote, type TaskRecord } from '../core/record.ts';
import type { TaskSpec } from '../core/task.ts';
import { clipMiddle } from '../core/text.ts';
import type { Worktree } from '../core/worktree.ts';
import { attachmentOf } from './attachments.ts';
import { type Database, LIST } from './database.ts';
import {
  findTask,
  queueEntryOf,
  recordOf,
  saveNeeds,
  saveRecord,
  saveSpec,
  selectTasks,
  specOf,
  type TaskRow,
} from './tasks.ts';

/** How much of an earlier task's text is repeated to an agent that does not have its conversation. */
export const REPEATED_TEXT_LENGTH = 20_000;

const NO_ANSWER =
  'Nobody has answered your question. Go on only if you can do so safely without the answer; else ask again.';

/** What a new task takes over from the piece of work that it resumes. */
interface Resumption {
  resumes: NonNullable<TaskSpec['resumes']>;
  worktree: Worktree | undefined;
  warnings: string[];
}

/**
 * A task and the tasks that resume it, as the store held them when this object was made. They run one after another,
 * in one conversation and one worktree. A piece has no row of its own: each task's `resumes_id` names the one before.
 *
 * Older builds let two tasks resume the same one, and each may have a worktree with unmerged changes. So that both can
 * still be reached, each branch counts as a piece, and the tasks from before the fork belong to the newer branch.
 */
export class PieceOfWork {
  readonly #db: Database;
  /** The newest task. Its outcome is how the piece stands, and the next resume continues it. */
  readonly latest: TaskRow;
  /** All of the piece's tasks, newest first. */
  readonly #tasks: TaskRow[] = [];

  /** The piece that `task` belongs to. A row that was live when it was read is read again, since it may have ended. */
  static containing(db: Database, task: TaskRow): PieceOfWork {
    const current = (task.ended_at === null && findTask(db, task.id)) || task;
    return new PieceOfWork(db, latestTaskOfPiece(db, current));
  }

  /** The piece as far as `latest`, without any task that resumes `latest`. */
  constructor(db: Database, latest: TaskRow) {
    this.#db = db;
    this.latest = latest;
    for (let task: TaskRow | undefined = latest; task; task = resumedTask(db, task)) this.#tasks.push(task);
  }

  get conversationId(): string {
    return this.latest.conversation_id;
  }

  /** Oldest first. */
  get tasks(): TaskRow[] {
    return this.#tasks.toReversed();
  }

  /** The batch that the piece was started in. */
  get batchId(): string {
    return this.#first.batch_id;
  }

  get taskIds(): string[] {
    return this.#tasks.map((task) => task.id);
  }

  /** Newest first. An earlier task can be live when `latest` is not, if `latest` was stopped in the queue behind it. */
  get liveTasks(): TaskRow[] {
    return this.#tasks.filter((task) => task.ended_at === null);
  }

  /**
   * The newest task that has started. A task that is still queued, or was stopped in the queue, has not touched the
   * worktree and may not know of it.
   */
  get current(): TaskRow {
    return this.#tasks.find((task) => task.started_at !== null) ?? this.#first;
  }

  /** The record that says where the piece's changes are. */
  currentRecord(): TaskRecord {
    return recordOf(this.#db, this.current);
  }

  /** Whether the piece has a conversation or a worktree, or a live task that may yet give it one. */
  hasBegun(): boolean {
    const { resumes, worktree } = this.resumption(undefined);
    return !resumes.goalUnheard || (worktree !== undefined && existsSync(worktree.path)) || this.liveTasks.length > 0;
  }

  /** Set if a person has taken the piece over since an agent last worked on it. */
  attachment(): Attachment | undefined {
    return attachmentOf(this.#db, this.current);
  }

  /** The files that a person has changed since an agent last worked on the piece, from the task's folder. */
  filesChangedByHand(): string[] {
    return this.attachment()?.changes?.sinceHandover ?? [];
  }

  /** The files that any of the piece's tasks modified, or a person who took it over, from the task's folder. */
  modifiedFiles(): string[] {
    const byHand = (task: TaskRow) => attachmentOf(this.#db, task)?.changes?.sinceHandover ?? [];
    return [...new Set(this.tasks.flatMap((task) => [...recordOf(this.#db, task).filesModified, ...byHand(task)]))];
  }

  /** The ids of the tasks that the piece comes `after`, without its own tasks that `latest` was queued behind. */
  dependencyIds(): string[] {
    const own = this.taskIds;
    return queueEntryOf(this.latest).after.filter((id) => !own.includes(id));
  }

  /**
   * What a task that resumes the piece with `givenMessage` starts from. While the piece has a live task this is
   * provisional, and `catchUpWithPiece` replaces it when the new task starts.
   */
  resumption(givenMessage: string | undefined): Resumption {
    const { lastHeard, unheard } = this.#splitAtLastHeard();
    // Set only if the piece's first tasks were pruned by an older build.
    const beforeFirst = this.#first.resumes_id === null ? undefined : specOf(this.#db, this.#first).resumes;
    const lastText = this.#lastText() || beforeFirst?.lastText || '';
    const warnings: string[] = [];

    let message = givenMessage;
    if (!message && this.liveTasks.length === 0) {
      // A message that never reached the agent is still to be delivered.
      message = unheard.map((task) => specOf(this.#db, task).resumes?.message).find(Boolean);
      // A person who attached may have answered in the conversation itself.
      if (!message && lastHeard?.exit_reason === 'needs_input' && !this.attachment()) {
        message = NO_ANSWER;
        warnings.push(`it was resumed with no answer to its question: ${lastHeard.error}`);
      }
    }
    const resumes = {
      taskId: this.latest.id,
      message,
      lastText: clipMiddle(lastText, REPEATED_TEXT_LENGTH),
      goalUnheard: lastHeard ? false : (beforeFirst?.goalUnheard ?? true),
    };
    return { resumes, worktree: this.currentRecord().worktree, warnings };
  }

  get #first(): TaskRow {
    return this.#tasks.at(-1) ?? this.latest;
  }

  /** The newest task whose prompt reached the agent, and the tasks after it, newest first. */
  #splitAtLastHeard(): { lastHeard: TaskRow | undefined; unheard: TaskRow[] } {
    const unheard: TaskRow[] = [];
    for (const task of this.#tasks) {
      const { heard, answered } = recordOf(this.#db, task);
      if (heard || answered || task.exit_reason === 'needs_input') return { lastHeard: task, unheard };
      unheard.push(task);
    }
    return { lastHeard: undefined, unheard };
  }

  #lastText(): string {
    for (const task of this.#tasks) {
      const { text } = recordOf(this.#db, task);
      if (text) return text;
    }
    return '';
  }
}

/** The newest task of the piece that `task` belongs to. For a task that was never resumed, this is one index lookup. */
export function latestTaskOfPiece(db: Database, task: TaskRow): TaskRow {
  let latest = task;
  for (let next = resumesOf(db, task).at(-1); next; next = resumesOf(db, next).at(-1)) latest = next;
  return latest;
}

/** For each of `tasks` that has been resumed, by its id, the newest task of its piece. The others share one query. */
export function latestTasksOfResumed(db: Database, tasks: TaskRow[]): Map<string, TaskRow> {
  const ids = JSON.stringify(tasks.map((task) => task.id));
  const resumes = selectTasks(db, `WHERE resumes_id IN ${LIST}`, ids);
  const resumedIds = new Set(resumes.map((task) => task.resumes_id));
  const resumed = tasks.filter((task) => resumedIds.has(task.id));
  return new Map(resumed.map((task) => [task.id, latestTaskOfPiece(db, task)]));
}

/** The tasks that resume `task` directly, oldest first. There is more than one only where an older build forked. */
export function resumesOf(db: Database, task: Pick<TaskRow, 'id'>): TaskRow[] {
  return selectTasks(db, 'WHERE resumes_id = ? ORDER BY seq', task.id);
}

/** The task that `task` resumes. */
export function resumedTask(db: Database, task: TaskRow): TaskRow | undefined {
  return task.resumes_id === null ? undefined : findTask(db, task.resumes_id);
}

/**
 * Called as a task starts. A resume that was submitted while its piece had live tasks has waited for them through
 * `after`. Only now is it known what they left, so it takes over their worktree and last text here. They are then
 * taken out of `after`, because a resume goes on however they ended, and must catch up only once.
 */
export function catchUpWithPiece(db: Database, task: TaskRow): void {
  const previous = resumedTask(db, task);
  if (!previous) return;
  const piece = new PieceOfWork(db, previous);
  const { id, parentId, ...needs } = queueEntryOf(task);
  const dependencies = needs.after.filter((earlier) => !piece.taskIds.includes(earlier));
  if (dependencies.length === needs.after.length) return;

  const spec = specOf(db, task);
  const { resumes, worktree, warnings } = piece.resumption(spec.resumes?.message);
  const record = { ...recordOf(db, task, spec), worktree };
  for (const warning of warnings) addNote(record.warnings, warning);
  saveSpec(db, task, { ...spec, resumes });
  saveRecord(db, task, record);
  saveNeeds(db, task, { ...needs, after: dependencies });
}
