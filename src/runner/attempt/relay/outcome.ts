import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Destination } from '../../../core/cluster.ts';
import { messageOf } from '../../../core/errors.ts';
import type { Ending } from '../../../core/outcome.ts';
import { addNote } from '../../../core/record.ts';
import type { RemoteTaskEnd, WorktreePatch } from '../../../core/relay.ts';
import type { Assignment } from '../assignment.ts';

/** Makes a worker's outcome this task's own. Its errand has measured and checked it, so nothing is judged again. */
export async function takeOutcome(
  of: Assignment,
  destination: Destination,
  { outcome, shipment }: Extract<RemoteTaskEnd, { type: 'outcome' }>,
): Promise<Ending> {
  const { record } = of;
  record.text = outcome.summary;
  record.model = outcome.model;
  record.apiCalls = outcome.api_calls;
  record.toolCalls = outcome.tool_calls;
  record.filesModified = outcome.files_modified;
  record.filesMaybeModified = outcome.files_maybe_modified ?? [];
  record.output = outcome.output;
  record.verify = outcome.verify;
  for (const warning of outcome.warnings) addNote(record.warnings, warning);
  for (const denial of outcome.denied) addNote(record.denied, denial);
  if (shipment) await receive(of, destination, shipment);
  return { reason: outcome.exit_reason ?? 'runner_lost', error: outcome.error };
}

/** Into a worktree here, where `diff` and `merge` find it; failing that, into a file. */
async function receive(
  { host, task, spec, record }: Assignment,
  to: Destination,
  shipment: WorktreePatch,
): Promise<void> {
  const { env, store } = host;
  const { receiveWork } = await import('../../../workspace/worktree/index.ts');
  const isSameProject = to.pool !== undefined && to.sender.project === to.project;
  const place = { cwd: spec.cwd, taskId: task.id, root: spec.settings.worktree_root, env };
  try {
    record.worktree = await receiveWork(shipment, { ...place, isSameProject, replaces: record.worktree });
  } catch (error) {
    const patchFile = join(store.home, 'patches', `${task.id}.patch`);
    await mkdir(join(store.home, 'patches'), { recursive: true, mode: 0o700 });
    await writeFile(patchFile, shipment.patch, 'latin1');
    record.worktree = undefined;
    record.relay = { cursor: 0, ...record.relay, patchFile };
    addNote(record.warnings, `its changes are in ${patchFile}, since they fit no checkout here: ${messageOf(error)}`);
  }
}
