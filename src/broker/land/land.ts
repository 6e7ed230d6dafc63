import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { resolveCheck } from '../../config/test-command.ts';
import { ErrandError } from '../../core/errors.ts';
import type { LandOptions, LandOutcome, LandRequest, LandResult } from '../../core/landing.ts';
import { isWithin } from '../../core/paths.ts';
import type { Environment } from '../../core/settings.ts';
import type { Caller } from '../../core/task.ts';
import type { Database } from '../../store/database.ts';
import { PieceOfWork } from '../../store/piece-of-work.ts';
import { findTask } from '../../store/tasks.ts';
import { removeAbandonedCopies } from '../../workspace/checks/storage.ts';
import { openGit } from '../../workspace/git/open.ts';
import { findRepository, type Repository } from '../../workspace/git/repository.ts';
import { type Candidate, Committer, LandingBranch, type LandingCheck, MergeQueue } from '../../workspace/land/index.ts';
import { readRecord, rootCheckout } from '../../workspace/worktree/records.ts';
import { isPerson, requireAuthority, requireControl, resolveId } from '../scope.ts';
import { checksOf } from './candidates.ts';
import { type LandServices, PieceLander } from './lander.ts';
import { type Entry, landingOrder } from './order.ts';
import { checkRequest } from './request.ts';

/** Puts completed work on a branch, piece by piece. A refusal comes before anything has changed. */
export async function land(services: LandServices, request: LandRequest, options?: LandOptions): Promise<LandOutcome> {
  const { store, env, caller, planner } = services;
  const { db, home } = store;
  const { signal = new AbortController().signal, onProgress } = options ?? {};
  checkRequest(request, caller);
  const { entries, listed } = landingOrder(db, caller, request.ids);
  const named = entries.filter(({ isAskedFor }) => isAskedFor).map(({ task }) => task);
  requireControl(caller, named);
  await requireAuthority(db, planner, caller, named);

  const checkout = await openGit(checkoutOf(db, entries, caller, env), env);
  const chooseChecks = checkChooser(request, checkout.repository, caller);
  const committer = request.dry_run ? undefined : await Committer.of(checkout, env);
  await removeAbandonedCopies(home, env);

  const first = resolveId(db, caller, request.ids[0] ?? '');
  const id =
    first.kind === 'batch' ? first.tasks[0].batch_id : (PieceOfWork.containing(db, first.tasks[0]).tasks[0]?.id ?? '');
  const onWait = () =>
    onProgress?.({
      task_id: id,
      position: 1,
      total: entries.length,
      step: 'waiting for another landing on this branch',
    });
  const wanted = { name: request.branch, id, onto: request.onto, isDryRun: committer === undefined, signal, onWait };
  return LandingBranch.use(checkout, wanted, async (branch) => {
    const queue = new MergeQueue({
      ...{ home, env, redactor: db.redactor, signal, checkout, branch, committer },
      confinesHooks: !isPerson(caller),
      checksFor: (candidate, earlier) => chooseChecks(candidate, earlier, branch.start),
    });
    try {
      await queue.recall(({ taskId, start }) => {
        const task = findTask(db, taskId);
        return task ? checksOf(db, new PieceOfWork(db, task), start, env) : [];
      });
      const lander = new PieceLander(services, { request, checkout: checkout.repository, branch, queue, signal });
      const results = new Map<Entry, LandResult>();
      for (const entry of entries) {
        const place = { position: results.size + 1, total: entries.length };
        const result = await lander.land(entry, (task_id, step) => onProgress?.({ task_id, ...place, step }));
        results.set(entry, result);
        onProgress?.({ task_id: result.task_id, ...place, step: result.state, result });
      }
      const inInputOrder = listed.flatMap((entry) => results.get(entry) ?? []);
      return { branch: branch.name, results: inInputOrder, next: await branch.nextCommands() };
    } finally {
      await queue.close();
    }
  });
}

/** The checkout from which the first piece with a worktree came, or the caller's own if that is of the same repository. */
function checkoutOf(db: Database, entries: Entry[], caller: Caller, env: Environment): Repository {
  for (const { task } of entries) {
    const { worktree } = PieceOfWork.containing(db, task).currentRecord();
    const record = worktree && readRecord(worktree.path, env);
    if (!record) continue;
    const own = existsSync(caller.cwd) ? findRepository(caller.cwd) : undefined;
    const checkout = rootCheckout(own?.commonDir === record.origin.commonDir ? own : record.origin, env);
    if (existsSync(checkout.top) && existsSync(checkout.gitDir)) return checkout;
    throw new ErrandError('not_found', `The checkout ${checkout.top} is gone.`);
  }
  const live = entries.find(({ task }) => task.ended_at === null)?.task;
  const reason = live ? `It is still ${live.status}.` : 'Only work that was done with `worktree` can land.';
  throw new ErrandError('wrong_state', `There is nothing to land. ${reason}`);
}

/** Gives the function that says which checks run after a piece. The request's `verify` runs in the caller's folder. */
function checkChooser({ verify }: LandRequest, { top }: Repository, caller: Caller) {
  const folder = isWithin(top, caller.cwd) ? caller.cwd : top;
  const command = resolveCheck(verify, folder);
  return ({ checks: own, settings }: Candidate, earlier: LandingCheck[], start: string): LandingCheck[] => {
    if (command !== undefined) return [{ command, subfolder: relative(top, folder), settings, start }];
    const checks = [...earlier, ...own];
    if (isPerson(caller)) return checks;
    // An earlier piece may be somebody else's, with rights that this agent does not have.
    const { access, sandbox, env_allow } = settings;
    return checks.map((each) => ({ ...each, settings: { ...each.settings, access, sandbox, env_allow } }));
  };
}
