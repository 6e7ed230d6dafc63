import type { DelegationApi, Receipt } from '../../core/delegation.ts';
import { messageOf } from '../../core/errors.ts';
import type { Handling } from '../../core/inbox.ts';
import { isLeftOut, type LandRequest, type LandResult } from '../../core/landing.ts';
import { agentOf } from '../../core/record.ts';
import type { ResumeRequest } from '../../core/requests.ts';
import type { Agent, Environment } from '../../core/settings.ts';
import type { Caller, Planner, Resolving } from '../../core/task.ts';
import { oneLine, shortId } from '../../core/text.ts';
import { saveHandling } from '../../store/handlings.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import type { Store } from '../../store/store.ts';
import { recordOf, specOf } from '../../store/tasks.ts';
import type { Repository } from '../../workspace/git/repository.ts';
import { type Attempt, type LandingBranch, type MergeQueue, plainResult } from '../../workspace/land/index.ts';
import { readRecord, subfolderOf, type WorktreeRecord } from '../../workspace/worktree/records.ts';
import { nextForPiece } from '../inbox/next.ts';
import { worksOnThisMachine } from '../remote.ts';
import { requireAuthority, requireControl } from '../scope.ts';
import {
  ALREADY_MERGED,
  authoredFiles,
  checkOf,
  checksOf,
  type Exclusion,
  messageFor,
  rightsFor,
  workToLand,
} from './candidates.ts';
import type { Entry } from './order.ts';
import { landAgainCommand } from './request.ts';
import { resolvingResume } from './resolve.ts';

export interface LandServices {
  store: Store;
  env: Environment;
  caller: Caller;
  planner(): Promise<Planner>;
  resume(request: ResumeRequest, resolves: Resolving): Promise<Receipt>;
  wait: DelegationApi['wait'];
}

interface LandingRun {
  request: LandRequest;
  checkout: Repository;
  branch: LandingBranch;
  queue: MergeQueue;
  signal: AbortSignal;
}

type Report = (taskId: string, step: string) => void;

/** How one try at a piece went. */
interface Try {
  piece: PieceOfWork;
  attempt: Attempt;
  /** Why the piece did not reach the merge queue, if it did not. */
  exclusion?: Exclusion;
  /** For work that a person has taken over: its files as errand had last seen them when the try began. */
  treeByHand?: string;
}

/** Takes each piece of one landing through the merge queue, and back to its agent if need be. */
export class PieceLander {
  readonly #services: LandServices;
  readonly #run: LandingRun;
  /** For each piece on which nothing can land: the piece whose work the branch lacks, which may be that piece itself. */
  readonly #lacking = new Map<Entry, Entry>();

  constructor(services: LandServices, run: LandingRun) {
    this.#services = services;
    this.#run = run;
  }

  async land(entry: Entry, report: Report): Promise<LandResult> {
    const tried = await this.#tryAndResolve(entry, report);
    const { piece, exclusion } = tried;
    const { obstacle, ...attempt } = tried.attempt;
    const next = this.#nextCommand(tried);
    const { id, name, goal } = piece.latest;
    const result = { task_id: id, title: oneLine(name ?? goal, 80), ...attempt, ...(next && { next }) };
    const lacking = exclusion?.holdsBack || isLeftOut(result) ? entry : this.#lackingFor(entry);
    if (lacking) this.#lacking.set(entry, lacking);
    if (!exclusion) await this.#tellInbox(tried, result);
    return result;
  }

  #lackingFor({ needs }: Entry): Entry | undefined {
    return needs.map((each) => this.#lacking.get(each)).find(Boolean);
  }

  async #tryAndResolve(entry: Entry, report: Report): Promise<Try> {
    const { request } = this.#run;
    const mayResolve = request.resolve && !request.dry_run;
    const { latest, taskIds } = this.#pieceOf(entry);
    // A landing that was killed may have sent the piece back already.
    if (mayResolve && latest.ended_at === null && specOf(this.#services.store.db, latest).resumes?.resolves) {
      return this.#tryAfterAgent(entry, latest.id, plainResult('failed', 'It had been sent back.'), report);
    }

    // The reviewer may have seen the piece under an earlier id.
    const digest = taskIds.map((id) => request.digests?.[id]).find((each) => each !== undefined);
    const first = await this.#try(entry, digest, report);
    const { attempt } = first;
    if (!mayResolve || !attempt.obstacle) return first;
    const sent = await this.#sendBack(first).catch((error) => `It could not be sent back: ${messageOf(error)}`);
    if (typeof sent === 'string') return { ...first, attempt: { ...attempt, message: `${attempt.message} ${sent}` } };
    return this.#tryAfterAgent(entry, sent.task_ids[0] ?? '', attempt, report);
  }

  /** The piece is read when its turn comes, since it may have been resumed while the earlier ones landed. */
  #pieceOf({ task }: Entry): PieceOfWork {
    return PieceOfWork.containing(this.#services.store.db, task);
  }

  async #try(entry: Entry, digest: string | undefined, report: Report): Promise<Try> {
    const { store, env, caller, planner } = this.#services;
    const { db } = store;
    const { checkout, branch, queue, signal } = this.#run;
    signal.throwIfAborted();
    const piece = this.#pieceOf(entry);
    const { latest } = piece;
    const excluded = (exclusion: Exclusion) => ({
      piece,
      exclusion,
      attempt: plainResult(exclusion.state, exclusion.message),
    });

    const record = workToLand(db, piece, entry, { checkout, env });
    if ('state' in record) return excluded(record);
    const lacking = this.#lackingFor(entry)?.task;
    if (lacking) {
      const message = `It builds on ${lacking.name ?? shortId(lacking.id)}, which has not landed.`;
      return excluded({ state: 'skipped', message, holdsBack: true, waitsFor: 'another piece' });
    }
    try {
      requireControl(caller, [latest]);
      await requireAuthority(db, planner, caller, [latest]);
    } catch (error) {
      return excluded({ state: 'skipped', message: messageOf(error), holdsBack: true });
    }

    const treeByHand = piece.attachment()?.changes?.tree;
    try {
      const attempt = await queue.land({
        taskId: latest.id,
        record,
        settings: rightsFor(db, caller, piece),
        checks: checksOf(db, piece, branch.start, env),
        authored: authoredFiles(piece, record),
        digest,
        message: (landedTask) => messageFor(db, piece, landedTask),
        report: (step) => report(latest.id, step),
      });
      // The user may have committed merged work and changed it since, so a conflict says nothing about it.
      if (record.removed && attempt.state === 'conflict')
        return excluded({ state: 'skipped', message: ALREADY_MERGED });
      return { piece, attempt, treeByHand };
    } catch (error) {
      signal.throwIfAborted();
      return { piece, attempt: plainResult('failed', messageOf(error)), treeByHand };
    }
  }

  async #sendBack({ piece, attempt }: Try): Promise<Receipt> {
    const { store, resume } = this.#services;
    const { branch } = this.#run;
    const { obstacle } = attempt;
    const record = this.#worktreeToGoOnIn(piece);
    if (!worksOnThisMachine(this.#agentOf(piece))) throw new Error('its agent is on another machine.');
    if (!record || !obstacle) throw new Error('its agent cannot go on in this worktree.');
    const ownCheck = checkOf(store.db, piece.latest, record, branch.start);
    const situation = { taskId: piece.latest.id, branch: branch.name, attempt, obstacle, ownCheck };
    const request = resolvingResume({ ...situation, subfolder: subfolderOf(record) });
    if (obstacle.kind === 'markers') return resume(request, {});
    return resume(request, { onto: branch.tip, undoesCommits: obstacle.kind === 'hook' });
  }

  /** Undefined if the worktree is gone, or the piece's agent cannot be resumed in it. */
  #worktreeToGoOnIn(piece: PieceOfWork): WorktreeRecord | undefined {
    const { env } = this.#services;
    const agent = this.#agentOf(piece);
    const { worktree } = piece.currentRecord();
    const record = worktree && readRecord(worktree.path, env);
    return !record?.removed && agent.can.resume && worksOnThisMachine(agent) ? record : undefined;
  }

  #agentOf({ latest }: PieceOfWork): Agent {
    const { db } = this.#services.store;
    return agentOf(specOf(db, latest), recordOf(db, latest));
  }

  /** Waits for the task that resolves a piece, and tries the piece once more. `before` is why it was sent back. */
  async #tryAfterAgent(entry: Entry, taskId: string, before: Attempt, report: Report): Promise<Try> {
    const { signal } = this.#run;
    report(taskId, 'its agent is resolving it');
    await this.#services.wait([taskId], { signal });
    const tried = await this.#try(entry, undefined, report);
    const { attempt } = tried;
    // Nothing new has reached the queue, so the piece is still left out for the same reason.
    if (attempt.state === 'skipped') {
      return { ...tried, attempt: { ...before, message: `${before.message} Its agent tried. ${attempt.message}` } };
    }
    const lead = attempt.state === 'landed' ? `Its agent resolved ${nameOf(before)}.` : 'Its agent tried.';
    return { ...tried, attempt: { ...attempt, message: `${lead} ${attempt.message}` } };
  }

  #nextCommand({ piece, attempt: { state, obstacle }, exclusion }: Try): string | undefined {
    const { store, caller } = this.#services;
    const { request, branch } = this.#run;
    const { id, status } = piece.latest;
    const again = landAgainCommand(id, branch, request);
    if (exclusion?.waitsFor) return exclusion.waitsFor === 'review' ? `errand diff ${shortId(id)} && ${again}` : again;
    if (exclusion && status !== 'completed') return nextForPiece(store.db, caller, piece.latest);
    if (exclusion || state === 'landed' || state === 'unchanged') return undefined;
    if (obstacle && this.#worktreeToGoOnIn(piece)) return `${again} --resolve`;
    return state === 'conflict' || obstacle ? `errand merge ${shortId(id)}` : again;
  }

  /** The branch has moved by now, and a store that cannot be written just now is no reason to hide that. */
  async #tellInbox({ piece, treeByHand }: Try, result: LandResult): Promise<void> {
    const { store } = this.#services;
    const { request, branch } = this.#run;
    if (request.dry_run) return;
    const { message, hunks, output, next } = result;
    const handling: Handling = isLeftOut(result)
      ? { state: 'left_out', branch: branch.name, message, output: hunks ?? output, next }
      : { state: 'landed', branch: branch.name };
    const save = () => {
      // A person may have attached while the checks ran. What they changed then has not landed, and must go on waiting.
      if (piece.attachment()?.changes?.tree === treeByHand) saveHandling(store.db, piece.latest, handling);
    };
    await store.write(save, { notify: true }).catch(() => {});
  }
}

function nameOf({ obstacle, files }: Attempt): string {
  if (obstacle?.kind === 'check') return `a failure of \`${oneLine(obstacle.check.command, 200)}\``;
  if (obstacle?.kind === 'hook') return "a hook's refusal";
  return obstacle ? `a conflict in ${oneLine(files.join(', '), 200)}` : 'it';
}
