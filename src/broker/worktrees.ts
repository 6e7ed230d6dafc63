import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { allows } from '../core/access.ts';
import type { DiffOptions, DiscardOptions } from '../core/delegation.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { Handling } from '../core/inbox.ts';
import { agentOf, type TaskRecord } from '../core/record.ts';
import type { Agent, Environment } from '../core/settings.ts';
import type { Caller, Planner } from '../core/task.ts';
import { oneLine, shortId } from '../core/text.ts';
import { STALE, type WorktreeAction, type WorktreeResult } from '../core/views.ts';
import type { Database } from '../store/database.ts';
import { saveHandling } from '../store/handlings.ts';
import { latestTaskOfPiece, PieceOfWork } from '../store/piece-of-work.ts';
import type { Store } from '../store/store.ts';
import { ancestorsOf, findTask, liveTasksOfConversation, recordOf, specOf, type TaskRow } from '../store/tasks.ts';
import type { MergeResult } from '../workspace/worktree/merge/merge.ts';
import { whyWorktreeIsLocked } from './attach/lock.ts';
import { childPieces } from './descendants.ts';
import { actOnPatchFile, patchFileOf, worksOnThisMachine } from './remote.ts';
import { canSee, requireAuthority, requireControl, resolveId } from './scope.ts';

interface Services {
  store: Store;
  env: Environment;
  caller: Caller;
  planner(): Promise<Planner>;
}

type Options = DiffOptions & DiscardOptions;

/** One call of diff, merge or discard. */
interface Call extends Services, Options {
  action: WorktreeAction;
}

/** A piece of work that a call covers. */
interface Covered {
  task: TaskRow;
  /** The piece that started this one, unless the call named this one itself. */
  lead?: Covered;
  /** Undefined for a piece without a worktree, which has no result but may have subagents that do. */
  withWorktree: TaskRow | undefined;
}

/**
 * Diffs, merges or discards the worktree of the piece of work that a task belongs to, and then those of its subagents.
 * For a batch, it does so for each task in order. Each result carries the id of its piece's latest task.
 *
 * A lead comes before its subagents, because their work builds on its own. Once the lead is merged, their work goes to
 * the same checkout. If it is not, they are left alone.
 */
export async function actOnWorktrees(
  services: Services,
  action: WorktreeAction,
  id: string,
  options?: Options,
): Promise<WorktreeResult[]> {
  const { store, caller } = services;
  const { db } = store;
  const call = { ...services, ...readOptions(options), action };
  if (action !== 'diff' && !allows(caller.access ?? 'full', 'write')) {
    throw new ErrandError('access_denied', `A ${action} changes files, which needs \`access: write\`.`);
  }
  const { kind, tasks } = resolveId(db, caller, id);
  const covered = tasks.flatMap((task) => withDescendants(db, task));
  const chosen = covered.filter(({ withWorktree }) => withWorktree);
  if (chosen.length === 0) {
    const worker = recordOf(db, tasks[0]).relay?.worker;
    if (worker) throw new ErrandError('wrong_state', `No changes of that ${kind} have come from the worker ${worker}.`);
    throw new ErrandError(
      'wrong_state',
      `That ${kind} ran without \`worktree\`, so its changes are already in ${tasks[0].cwd}.`,
    );
  }
  const named = chosen.flatMap(({ lead, withWorktree }) => (lead ? [] : (withWorktree ?? [])));
  if (action !== 'diff') requireControl(caller, named);

  const results: WorktreeResult[] = [];
  const heldBack = new Set<Covered | undefined>();
  for (const each of covered) {
    // Each piece is read when its turn comes, since it may have been resumed while the earlier ones were merged.
    const piece = PieceOfWork.containing(db, each.task);
    const leadId = each.lead && latestTaskOfPiece(db, each.lead.task).id;
    const isNamedAlone = kind === 'task' && !leadId;
    const skipped = await whySkipped(call, piece, { isNamedAlone, leadId, isLeadHeldBack: heldBack.has(each.lead) });
    if (skipped) heldBack.add(each);
    if (!each.withWorktree) continue;

    // One broken worktree must not hide what has been done with the others.
    const result = skipped ?? (await actOn(call, piece).catch(chosen.length > 1 ? asFailure : undefined));
    if (isRefused(result)) heldBack.add(each);
    results.push({
      task_id: piece.latest.id,
      ...(leadId && { lead_id: leadId }),
      ...(await settle(call, piece, result)),
    });
  }
  return results;
}

function asFailure(error: unknown): MergeResult {
  return { state: 'failed', files: [], message: messageOf(error) };
}

function isRefused({ state, stale }: MergeResult): boolean {
  return stale === true || state === 'conflict' || state === 'failed';
}

function readOptions(options: Options | undefined): Options {
  const { stat, subagents, digests } = options ?? {};
  requireDigests(digests);
  return { stat: stat === true, subagents: subagents === true, digests };
}

/** Digests come from a program, so they may be anything. Wrong digests must not pass for no digests. */
export function requireDigests(digests: Options['digests']): void {
  const isObject = typeof digests === 'object' && digests !== null && !Array.isArray(digests);
  if (digests !== undefined && !(isObject && Object.values(digests).every((digest) => typeof digest === 'string'))) {
    throw new ErrandError('invalid_input', '`digests` must map the `task_id` of each diff to its `digest`.');
  }
}

function withDescendants(db: Database, task: TaskRow, lead?: Covered): Covered[] {
  const covered = { task, lead, withWorktree: taskWithWorktree(db, task) };
  const children = childPieces(db, PieceOfWork.containing(db, task));
  return [covered, ...children.flatMap((child) => withDescendants(db, child.latest, covered))];
}

/**
 * The task through which the piece has a worktree, and which the caller must therefore be allowed to control. That is
 * the named task, unless it was only a resume that asked for a worktree.
 */
function taskWithWorktree(db: Database, named: TaskRow): TaskRow | undefined {
  // A resume works in the piece's worktree for as long as that exists, even if its request said `worktree: false`.
  const hasWorktree = (task: TaskRow) => specOf(db, task).worktree || recordOf(db, task).worktree !== undefined;
  if (hasWorktree(named)) return named;
  const latest = latestTaskOfPiece(db, named);
  return latest !== named && hasWorktree(latest) ? latest : undefined;
}

/** The result for a piece that must be left alone, if it must. */
async function whySkipped(
  { action, store: { db }, caller, planner, subagents, digests }: Call,
  piece: PieceOfWork,
  { isNamedAlone, leadId, isLeadHeldBack }: { isNamedAlone: boolean; leadId?: string; isLeadHeldBack: boolean },
): Promise<MergeResult | undefined> {
  if (action === 'diff') return undefined;
  const { latest } = piece;
  const record = piece.currentRecord();
  const skipped = (message: string, next?: string): MergeResult => {
    return { state: 'skipped', files: [], message, ...(next && { next }) };
  };

  const inUse = whyInUse(db, piece, record);
  if (inUse) return skipped(inUse);
  const unfinished = action === 'merge' && !isNamedAlone && whyUnfinished(latest, record);
  if (unfinished) return skipped(unfinished);
  if (!leadId) return undefined;

  if (isLeadHeldBack) return skipped(`It stays with the work of its lead, ${shortId(leadId)}, which was left alone.`);
  if (action === 'discard' && !subagents && !digests?.[latest.id]) {
    // Even a worktree that was deleted by hand may have left commits on its branch.
    if (!holdsWork(record)) return skipped('Its worktree is gone.');
    const message = `It is kept, because it is the work of a subagent of ${shortId(leadId)}.`;
    return digests ? STALE : skipped(message, `errand discard ${shortId(latest.id)}`);
  }
  try {
    requireControl(caller, [latest]);
    await requireAuthority(db, planner, caller, [latest]);
    return undefined;
  } catch (error) {
    return skipped(messageOf(error));
  }
}

export function whyInUse(db: Database, piece: PieceOfWork, { worktree }: TaskRecord): string | undefined {
  const [live] = piece.liveTasks;
  if (live) return `It is still ${live.status}.`;
  const locked = worktree && whyWorktreeIsLocked(db, worktree.path);
  if (locked) return locked;
  // An ask that answers a question takes over the worktree, although it is not a resume.
  const user = liveTasksOfConversation(db, piece.conversationId).find(
    (other) => worktree && recordOf(db, other).worktree?.path === worktree.path,
  );
  return user && `Task ${shortId(user.id)} is going on in this worktree.`;
}

/** A merge takes unfinished work only if it is named alone. */
function whyUnfinished(latest: TaskRow, record: TaskRecord): string | undefined {
  if (latest.status === 'completed') return undefined;
  const ending = `It ended as ${latest.exit_reason}.`;
  return holdsWork(record) ? `${ending} To take its work all the same, merge ${shortId(latest.id)} by itself.` : ending;
}

function holdsWork(record: TaskRecord): boolean {
  const place = patchFileOf(record) ?? record.worktree?.path;
  return place !== undefined && existsSync(place);
}

async function actOn(call: Call, piece: PieceOfWork): Promise<MergeResult> {
  const { action, env, stat, digests, store } = call;
  const record = piece.currentRecord();
  const { worktree, filesModified } = record;
  // Work that has no digest among those given was not reviewed, and the empty digest matches nothing.
  const digest = digests && (digests[piece.latest.id] ?? '');
  const patchFile = patchFileOf(record);
  if (patchFile) return actOnPatchFile(action, patchFile, filesModified, { stat, digest });
  if (!worktree) return { state: 'unchanged', files: [] };
  const git = await import('../workspace/worktree/index.ts');
  if (action === 'diff') return git.diffWorktree(worktree, env, { stat });
  // A person may attach while this waits for the repository's lock.
  const whyLocked = () => whyWorktreeIsLocked(store.db, worktree.path);
  if (action === 'discard') return git.discardWorktree(worktree, env, digest, whyLocked);
  const options = { digest, leads: worktreesOfLeads(call, piece), whyInUse: whyLocked };
  return git.mergeWorktree(worktree, env, piece.modifiedFiles(), options);
}

/** A calling task cannot see itself, so what it merges never goes past its own worktree. */
function worktreesOfLeads({ store: { db }, caller }: Call, piece: PieceOfWork): string[] {
  const rowsOf = (ids: string[]) => ids.flatMap((id) => findTask(db, id) ?? []);
  const leads = rowsOf(rowsOf(piece.taskIds).flatMap(ancestorsOf)).filter((lead) => canSee(caller, lead));
  return leads.flatMap((lead) => recordOf(db, lead).worktree?.path ?? []);
}

/** Completes a result for the caller, and stores what was done so that the inbox and the page can tell. */
async function settle({ store }: Call, { latest }: PieceOfWork, { brought = [], ...acted }: MergeResult) {
  const { db } = store;
  const { request, ...result } = withNextCommand(acted, latest, agentOf(specOf(db, latest), recordOf(db, latest)));
  for (const earlier of result.inherited ?? []) {
    earlier.task_id = latestTaskOfWorktree(db, earlier.task_id)?.id ?? earlier.task_id;
  }

  const handling = handlingOf({ ...result, request });
  const alsoMerged = brought.flatMap((path) => latestTaskOfWorktree(db, path) ?? []);
  const save = () => {
    if (handling) saveHandling(db, latest, handling);
    for (const task of alsoMerged) if (task.ended_at !== null) saveHandling(db, task, { state: 'merged' });
  };
  // The files have been dealt with, and a store that cannot be written just now is no reason to hide that.
  if (handling || alsoMerged.length > 0) await store.write(save, { notify: true }).catch(() => {});
  return result;
}

/** A worktree's folder is named after the task that made it. */
function latestTaskOfWorktree(db: Database, path: string): TaskRow | undefined {
  const maker = findTask(db, basename(path));
  return maker && latestTaskOfPiece(db, maker);
}

function handlingOf({ state, files, message, hunks, next, request }: MergeResult): Handling | undefined {
  if (state === 'merged' || state === 'discarded') return { state };
  if (state !== 'conflict') return undefined;
  const cause = `Its merge conflicts in ${oneLine(files.join(', '), 400)}.`;
  return { state: 'left_out', message: message ? `${cause} ${message}` : cause, output: hunks, next, request };
}

/** A conflict goes back to the agent if it can continue in this worktree. Otherwise a person must resolve it. */
function withNextCommand({ request, ...result }: MergeResult, task: TaskRow, agent: Agent): MergeResult {
  if (result.state !== 'conflict' || result.next) return result;
  const id = shortId(task.id);
  if (request && agent.can.resume && worksOnThisMachine(agent)) {
    return { ...result, request, next: `errand resume ${id} "${request}"` };
  }
  const advice = request && 'Edit these files, in your checkout or in the worktree, so that they agree.';
  return { ...result, message: [result.message, advice].filter(Boolean).join(' '), next: `errand merge ${id}` };
}
