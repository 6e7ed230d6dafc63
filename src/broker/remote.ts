import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import type { RemoteRecord } from '../core/cluster/types.ts';
import type { Outcome, Status } from '../core/outcome.ts';
import type { TaskRecord } from '../core/record.ts';
import type { Agent } from '../core/settings.ts';
import type { AddressListing, Caller } from '../core/task.ts';
import { shellQuote } from '../core/text.ts';
import { STALE, type TaskSummary, type Workstate, type WorktreeAction, type WorktreeResult } from '../core/views.ts';

// Everything that the broker knows about the cluster. Without a cluster these functions add nothing and change nothing,
// so a reader who does not use one can skip this file.

/** A worker has already held a remote caller to the projects that it serves, so the broker does not check again. */
export function isRemoteCaller(caller: Caller): boolean {
  return caller.remote !== undefined;
}

/** A remote agent works in a worktree on its own machine, so it cannot resolve a conflict in the copy that is here. */
export function worksOnThisMachine(agent: Agent): boolean {
  return !agent.remote;
}

/** The fields of a remote task's outcome that come from its worker. Its descendants are stored only there. */
export function remoteOutcomeFields({ relay }: TaskRecord): Pick<Outcome, 'worker' | 'descendants'> {
  return {
    ...(relay?.worker && { worker: relay.worker }),
    ...(relay?.descendants && { descendants: relay.descendants }),
  };
}

export function remoteSummaryFields(remote: RemoteRecord | null | undefined): Pick<TaskSummary, 'remote_descendants'> {
  return remote ? { remote_descendants: remote.descendants } : {};
}

/**
 * A remote task is stored as `running` from the moment that it is sent, because a runner follows it. Callers see it as
 * `queued` while it waits for a worker, or in a worker's own queue.
 */
export function shownStatus({ status, phase }: Pick<TaskSummary, 'status' | 'phase'>): Status {
  return status === 'running' && phase === 'queued' ? 'queued' : status;
}

/**
 * A remote agent also works for other machines. So the state that the cluster reports counts when the agent is idle as
 * far as this machine knows, and when no worker serves it.
 */
export function withRemoteState(local: Workstate, { remoteState, unserved }: AddressListing): Workstate {
  if (!remoteState || (local.state !== 'idle' && !unserved)) return local;
  return { ...local, ...remoteState, task_id: null };
}

/** The file that holds a remote task's changes in place of a worktree, because they fitted no checkout here. */
export function patchFileOf(record: TaskRecord): string | undefined {
  return record.relay?.patchFile;
}

export async function actOnPatchFile(
  action: WorktreeAction,
  file: string,
  files: string[],
  options: { stat?: boolean; digest?: string },
): Promise<Omit<WorktreeResult, 'task_id'>> {
  if (!existsSync(file)) return { state: 'skipped', files: [], message: 'It was discarded.' };
  const diff = await readFile(file, 'utf8');
  const digest = createHash('sha256').update(diff).digest('hex');
  if (action === 'diff') return { state: 'changed', files, ...(!options.stat && { diff }), digest };
  if (options.digest !== undefined && options.digest !== digest) return STALE;
  if (action === 'merge') {
    const message = `It fits no checkout here. In one that is up to date, run \`git apply --3way ${file}\`.`;
    return { state: 'conflict', files, message, next: `git apply --3way ${shellQuote(file)}` };
  }
  await rm(file);
  return { state: 'discarded', files };
}
