import { standingEvidence, whyOutdated } from '../../core/attach.ts';
import { evidenceOf } from '../../core/checks/evidence.ts';
import type { InboxItem } from '../../core/inbox.ts';
import type { Caller } from '../../core/task.ts';
import { oneLine, shellWord, shortId } from '../../core/text.ts';
import type { Database } from '../../store/database.ts';
import { handlingOf } from '../../store/handlings.ts';
import { isDismissed, type Waiting } from '../../store/inbox.ts';
import { latestTaskOfPiece } from '../../store/piece-of-work.ts';
import { recordOf, rootOf, type TaskRow, tasksOfBatch } from '../../store/tasks.ts';
import { checksToReview } from '../land/review.ts';
import { nextCommand, resumeCommand } from './next.ts';

// What the inbox says about the pieces of work that wait.

type Entry = Waiting & { item: InboxItem };

const LONGEST_FILE_LIST = 400;

export function itemOf(db: Database, caller: Caller, waiting: Waiting): InboxItem {
  const { kind, piece, record } = waiting;
  const { id, name, goal, project, cwd, ended_at, created_at } = piece.latest;
  const { evidence, outdated_evidence: outdated } = standingEvidence(evidenceOf(record), piece.attachment());
  const doubt = outdated ? ` Its check no longer counts, because ${whyOutdated(outdated)}.` : '';
  return {
    kind,
    task_id: id,
    batch_id: piece.batchId,
    name,
    goal,
    detail: detailOf(waiting) + doubt,
    next: nextCommand(db, caller, waiting),
    evidence,
    project,
    cwd,
    ended_at: ended_at ?? created_at,
  };
}

function detailOf({ kind, piece, record, handling }: Waiting): string {
  const { latest } = piece;
  const ending = `It has not completed (${latest.exit_reason}).`;
  if (kind === 'question' || kind === 'failed') return latest.error ?? ending;
  if (kind === 'conflict') return handling?.message ?? 'It could not be combined with the other work.';
  if (kind === 'changed_checks') {
    const files = record.verify?.changed_checks ?? record.hidden?.changed_checks ?? [];
    return `Its check passes only with its changes to ${listOf(files) || 'the checks'}.`;
  }
  const modified = piece.modifiedFiles();
  const changed = modified.length > 0 ? `Changed ${listOf(modified)}.` : 'Its work is not merged.';
  if (latest.status === 'completed') return changed;
  const wasTakenOver = piece.filesChangedByHand().length > 0;
  return `${wasTakenOver ? `It ended as ${latest.exit_reason}, and was taken over.` : ending} ${changed}`;
}

function listOf(files: string[]): string {
  return oneLine(files.join(', '), LONGEST_FILE_LIST);
}

/** The commands that deal with several items at once, in the order in which to run them. */
export function sharedCommands(db: Database, caller: Caller, entries: Entry[]): string[] {
  const inOrder = entries.toSorted((a, b) => (a.piece.tasks[0]?.seq ?? 0) - (b.piece.tasks[0]?.seq ?? 0));
  // A task merges its children's work instead of landing it.
  return [...batchResumes(db, inOrder), ...(caller.task ? [] : landings(db, inOrder))];
}

/** One for each batch with several failures that need nothing but a resume, unless it would also restart other work. */
function batchResumes(db: Database, entries: Entry[]): string[] {
  const listed = new Set(entries.map(({ item }) => item.task_id));
  const isListedOrLeftAlone = (task: TaskRow) =>
    listed.has(task.id) || task.status === 'completed' || task.ended_at === null;
  const plain = entries.filter(({ item }) => [item.task_id, item.batch_id].map(resumeCommand).includes(item.next));
  return [...groupBy(plain, ({ item }) => item.batch_id)]
    .filter(([batchId, failures]) => failures.length > 1 && latestTasksOf(db, batchId).every(isListedOrLeftAlone))
    .map(([batchId]) => resumeCommand(batchId));
}

/** One for each repository, which lands its completed work and sends any conflict back to its agent. */
function landings(db: Database, entries: Entry[]): string[] {
  return [...groupBy(entries.filter(isReady), (entry) => repositoryOf(db, entry)).values()].map((group) => {
    const batches = groupBy(group, ({ item }) => item.batch_id);
    const ids = [...batches].flatMap(([batchId, members]) =>
      canLandAsBatch(db, batchId) ? [batchId] : members.map(({ item }) => item.task_id),
    );
    const branch = branchInUse(db, [...batches.keys()]);
    return `errand land ${ids.map(shortId).join(' ')}${branch ? ` --branch ${shellWord(branch)}` : ''} --resolve`;
  });
}

/** Work that was left out under a `--verify` of the user's must be tried under it again, which its own command does. */
function isReady({ kind, piece, changes, record, item: { next } }: Entry): boolean {
  const mayLand =
    kind === 'conflict' ? next.endsWith(' --resolve') && !next.includes(' --verify ') : kind === 'unmerged';
  const isAccepted = piece.latest.status === 'completed' && checksToReview(piece, record) === undefined;
  return mayLand && isAccepted && changes !== undefined && 'worktree' in changes;
}

/** The branch that these batches have been landing on, if there is just one. The rest of their work belongs there. */
function branchInUse(db: Database, batchIds: string[]): string | undefined {
  const tasks = batchIds.flatMap((batchId) => latestTasksOf(db, batchId));
  const [branch, ...others] = new Set(tasks.flatMap((task) => handlingOf(db, task)?.branch ?? []));
  return others.length === 0 ? branch : undefined;
}

/** A child's worktree may have been made from its lead's, and lands in the repository that the lead's came from. */
function repositoryOf(db: Database, { piece: { latest }, record }: Entry): string {
  return recordOf(db, rootOf(db, latest)).worktree?.origin ?? record.worktree?.origin ?? '';
}

/** A batch's id would also bring the work that has been dismissed, and work in other repositories. */
function canLandAsBatch(db: Database, batchId: string): boolean {
  const tasks = latestTasksOf(db, batchId);
  const repositories = new Set(tasks.flatMap((task) => recordOf(db, task).worktree?.origin ?? []));
  return repositories.size === 1 && !tasks.some((task) => task.status === 'completed' && isDismissed(db, task));
}

function latestTasksOf(db: Database, batchId: string): TaskRow[] {
  return tasksOfBatch(db, batchId).map((task) => latestTaskOfPiece(db, task));
}

/** Node 20 has no `Map.groupBy`. */
function groupBy<Value>(values: Value[], keyOf: (value: Value) => string): Map<string, Value[]> {
  const groups = new Map<string, Value[]>();
  for (const value of values) {
    const key = keyOf(value);
    const group = groups.get(key) ?? [];
    group.push(value);
    groups.set(key, group);
  }
  return groups;
}
