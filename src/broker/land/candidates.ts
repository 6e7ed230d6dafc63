// Decides whether a piece of work may land, and gathers from the store what the merge queue needs to know of it.
import { join, relative } from 'node:path';
import { resolveCheck } from '../../config/test-command.ts';
import { narrower } from '../../core/access.ts';
import { standingEvidence } from '../../core/attach.ts';
import { evidenceOf } from '../../core/checks/evidence.ts';
import { commitMessage } from '../../core/commit-message.ts';
import type { TaskRecord } from '../../core/record.ts';
import type { Environment, Settings } from '../../core/settings.ts';
import type { Caller } from '../../core/task.ts';
import { shortId } from '../../core/text.ts';
import type { Database } from '../../store/database.ts';
import type { PieceOfWork } from '../../store/piece-of-work.ts';
import { recordOf, specOf, type TaskRow } from '../../store/tasks.ts';
import type { Repository } from '../../workspace/git/repository.ts';
import type { LandingCheck } from '../../workspace/land/index.ts';
import { isPresent } from '../../workspace/worktree/changes.ts';
import { parentRecord, readRecord, subfolderOf, type WorktreeRecord } from '../../workspace/worktree/records.ts';
import { childPieces } from '../descendants.ts';
import { patchFileOf } from '../remote.ts';
import { isPerson } from '../scope.ts';
import { whyInUse } from '../worktrees.ts';
import type { Entry } from './order.ts';
import { checksToReview } from './review.ts';

/** Why a piece is not tried. */
export interface Exclusion {
  state: 'skipped' | 'unchanged';
  message: string;
  /** The piece has work that the branch lacks, so the pieces that come after it cannot land either. */
  holdsBack?: boolean;
  /** It can land as it is, once that has come. */
  waitsFor?: 'review' | 'another piece';
}

export const ALREADY_MERGED = 'It is already merged into your checkout.';

/** The worktree whose work is to land, or the reason why there is none. */
export function workToLand(
  db: Database,
  piece: PieceOfWork,
  { namedTask, isNeeded }: Entry,
  { checkout, env }: { checkout: Repository; env: Environment },
): WorktreeRecord | Exclusion {
  const { latest } = piece;
  const task = piece.currentRecord();
  const skipped = (message: string): Exclusion => ({ state: 'skipped', message });
  const waiting = (message: string): Exclusion => ({ ...skipped(message), holdsBack: true });

  const notReady = whyInUse(db, piece, task) ?? whyUnfinished(piece, namedTask);
  if (notReady) return waiting(notReady);
  if (patchFileOf(task)) return waiting('It is a patch from another machine, which fits no checkout here.');
  if (!task.worktree) return whyNoWorktree(piece, task);

  const record = readRecord(task.worktree.path, env);
  if (record?.removed === 'unchanged') return { state: 'unchanged', message: 'It changed nothing.' };
  if (record?.removed === 'discarded') return skipped('It was discarded.');
  if (!record || (!record.merged && !isPresent(record))) return waiting(`The worktree ${task.worktree.path} is gone.`);
  if (record.origin.commonDir !== checkout.commonDir) {
    return skipped(`It belongs to another repository, ${record.origin.top}. Land it by itself.`);
  }
  if (!isPresent(record)) {
    if (parentRecord(record.origin, env)) return skipped('It was merged into the work of its lead.');
    // What a lead or a later task stands on is needed on the branch, even if the checkout has it too.
    if (!isNeeded) return skipped(ALREADY_MERGED);
  }
  const doubt = checksToReview(piece, task);
  if (!doubt || isAccepted(db, piece, namedTask)) return record;
  const message = `${doubt}, so it lands only by its own id, ${shortId(latest.id)}.`;
  return { ...waiting(message), waitsFor: 'review' };
}

function whyNoWorktree(piece: PieceOfWork, { filesModified, relay }: TaskRecord): Exclusion {
  if (filesModified.length + piece.filesChangedByHand().length === 0)
    return { state: 'unchanged', message: 'It changed nothing itself.' };
  const message = relay?.worker
    ? `Its changes have stayed on the worker ${relay.worker}.`
    : `It ran without a worktree, so its changes are already in ${piece.latest.cwd}.`;
  return { state: 'skipped', message };
}

/** Only the person who took unfinished work over knows whether it is done, and says so by naming it. */
function whyUnfinished(piece: PieceOfWork, named: TaskRow | undefined): string | undefined {
  const { id, status, exit_reason } = piece.latest;
  if (status === 'completed') return undefined;
  const ending = `It has not completed (${exit_reason})`;
  if (!piece.attachment()) return `${ending}, and only completed work lands.`;
  return named ? undefined : `${ending}, so it lands only by its own id, ${shortId(id)}.`;
}

/** Naming a task accepts the piece's changes to the checks, apart from those that its agent has made since, when sent back. */
function isAccepted(db: Database, { tasks }: PieceOfWork, named: TaskRow | undefined): boolean {
  if (!named) return false;
  const changedBy = (task: TaskRow | undefined) => (task && recordOf(db, task).verify?.changed_checks) ?? [];
  return tasks.every(
    (task, at) =>
      task.seq <= named.seq ||
      !specOf(db, task).resumes?.resolves ||
      changedBy(task).every((file) => changedBy(tasks[at - 1]).includes(file)),
  );
}

/** The checks of the subagents whose work the piece has merged into its worktree, and then its own. */
export function checksOf(db: Database, piece: PieceOfWork, start: string, env: Environment): LandingCheck[] {
  const { worktree } = piece.currentRecord();
  const record = worktree && readRecord(worktree.path, env);
  const isMergedIntoIt = (child: PieceOfWork) => {
    const merged = readRecord(child.currentRecord().worktree?.path ?? '', env);
    return merged?.merged !== undefined && merged.origin.top === worktree?.path;
  };
  const ofSubagents = childPieces(db, piece)
    .filter(isMergedIntoIt)
    .flatMap((child) => checksOf(db, child, start, env));
  const own = record && checkOf(db, piece.latest, record, start);
  return own ? [...ofSubagents, own] : ofSubagents;
}

/** The task's own check. `start` is the commit from which it gets its protected files. */
export function checkOf(db: Database, task: TaskRow, record: WorktreeRecord, start: string): LandingCheck | undefined {
  const { verify, settings, cwd } = specOf(db, task);
  // A remote task's `auto` was worked out by its worker, and a command from another machine is not run here.
  const command = resolveCheck(verify, cwd);
  return command === undefined ? undefined : { command, subfolder: subfolderOf(record), settings, start };
}

/** The files that any task of the piece modified, from the top of its worktree. */
export function authoredFiles(piece: PieceOfWork, { worktree }: WorktreeRecord): string[] {
  const files = piece.modifiedFiles();
  return files.map((file) => relative(worktree.path, join(worktree.folder, file)));
}

/**
 * The settings under which a piece's commands run for this caller. An agent chooses what is combined and what checks it,
 * so it gets no right that a person gave to a later resume, and no secret of a project that it only asked.
 */
export function rightsFor(db: Database, caller: Caller, piece: PieceOfWork): Settings {
  const { settings } = specOf(db, piece.latest);
  if (isPerson(caller)) return settings;
  const first = specOf(db, piece.tasks[0] ?? piece.latest);
  const { access, sandbox, env_allow } = first.settings;
  const held = narrower(access, caller.access ?? 'full');
  return { ...settings, access: narrower(settings.access, held), sandbox, env_allow: first.ask ? [] : env_allow };
}

/** Describes what the piece has done since `landedTask`, the last of its tasks that the branch already has. */
export function messageFor(db: Database, piece: PieceOfWork, landedTask: string | undefined): string {
  const all = piece.tasks;
  const since = all.slice(all.findIndex((task) => task.id === landedTask) + 1);
  const specs = since.map((task) => specOf(db, task));
  const { goal, verify } = specOf(db, piece.latest);
  const followUp = since.length < all.length && specs.find(({ resumes }) => !resumes?.resolves)?.resumes?.message;
  return commitMessage({
    taskId: piece.latest.id,
    goal: followUp || goal,
    answers: since.filter((task) => task.status === 'completed').map((task) => recordOf(db, task).text),
    ...standingEvidence(evidenceOf(piece.currentRecord()), piece.attachment()),
    check: verify,
  });
}
