// The operations for work that has ended: the inbox, diffs, merges and landings.

import { resolve } from 'node:path';
import { z } from 'zod';
import { parseDuration } from '../core/duration.ts';
import { codeOf } from '../core/errors.ts';
import { diffUncommitted } from '../workspace/git/patches.ts';
import { operation, type ServerContext, wholeNumber } from './operation.ts';
import { Landing, Landings, LandRequest } from './schemas/landing.ts';
import { Affected } from './schemas/outcomes.ts';
import { DismissRequest, ReviewedRequest, Wait } from './schemas/requests.ts';
import { Changes, Inbox, WorktreeResults } from './schemas/views.ts';

const INBOX_OPERATIONS = [
  operation(
    {
      name: 'inbox',
      route: 'GET /inbox',
      summary: 'What waits for a person, most urgent first',
      query: z.strictObject({
        all: z.stringbool().optional().describe('For every project, not only the one in which `errand ui` runs.'),
        recent: wholeNumber(0).describe(
          'Of the questions and failures that left no worktree, only the newest so many.',
        ),
      }),
      response: Inbox,
    },
    ({ delegation, query }) => delegation.inbox(query),
  ),
  operation(
    {
      name: 'dismiss',
      route: 'POST /inbox/dismiss',
      summary: 'Take items off the inbox, and delete nothing',
      body: DismissRequest,
      response: Affected,
    },
    ({ delegation, body }) => delegation.dismiss(body.ids),
  ),
];

const WORKTREE_OPERATIONS = [
  operation(
    {
      name: 'diff',
      route: 'GET /tasks/{id}/diff',
      summary: "The diff of one task's files",
      query: z.strictObject({
        stat: z.stringbool().optional().describe("Leave the worktrees' patches out."),
        piece: z.stringbool().optional().describe('For work done in place: the files of every task of its piece.'),
      }),
      response: Changes,
    },
    ({ id, query, ...server }) => changesOf(id, query, server),
  ),
  operation(
    {
      name: 'merge',
      route: 'POST /tasks/{id}/merge',
      summary: "Apply a worktree's changes",
      body: ReviewedRequest,
      response: WorktreeResults,
    },
    async ({ delegation, id, body: { digests } }) => ({ results: await delegation.merge(id, { digests }) }),
  ),
  operation(
    {
      name: 'discard',
      route: 'POST /tasks/{id}/discard',
      summary: 'Delete a worktree',
      body: ReviewedRequest,
      response: WorktreeResults,
    },
    async ({ delegation, id, body: { digests } }) => ({ results: await delegation.discard(id, { digests }) }),
  ),
];

const LANDING_OPERATIONS = [
  operation(
    {
      name: 'land',
      route: 'POST /landings',
      summary: 'Start to put completed work on a branch',
      kind: 'submission',
      body: LandRequest,
      response: Landing,
    },
    ({ landings, delegation, body, key }) => landings.start(delegation, body, key),
  ),
  operation(
    { name: 'landings', route: 'GET /landings', summary: "This server's landings, newest first", response: Landings },
    async ({ landings }) => ({ landings: landings.list() }),
  ),
  operation(
    {
      name: 'landing',
      route: 'GET /landings/{id}',
      summary: 'One landing, when it has ended or as it stands',
      query: z.strictObject({ wait: Wait }),
      response: Landing,
    },
    ({ landings, id, query: { wait = 0 } }) => landings.wait(id, parseDuration(wait, 'wait')),
  ),
  operation(
    {
      name: 'stopLanding',
      route: 'POST /landings/{id}/stop',
      summary: 'End a landing, and keep what is on the branch',
      response: Landing,
    },
    ({ landings, id }) => landings.stop(id),
  ),
];

export const REVIEW_OPERATIONS = [...INBOX_OPERATIONS, ...WORKTREE_OPERATIONS, ...LANDING_OPERATIONS];

/**
 * Returns the diff of a task's worktree. For a task that worked without a worktree, returns the uncommitted changes in
 * the files that the task modified. In either case the worktrees of a lead's descendants come with it.
 */
async function changesOf(
  id: string,
  options: { stat?: boolean; piece?: boolean },
  { delegation, env }: ServerContext,
): Promise<z.infer<typeof Changes>> {
  const { task_id, cwd, outcome } = await delegation.detail(id);
  const worktrees = await delegation.diff(task_id, { stat: options.stat }).catch((error: unknown) => {
    if (codeOf(error) === 'wrong_state') return [];
    throw error;
  });
  // The piece is read after the diff, so that it includes any task that the diff can name.
  const { piece } = await delegation.detail(task_id);
  const own = worktrees.find((result) => piece.some((task) => task.task_id === result.task_id));
  const descendants = worktrees.filter((result) => result !== own);
  if (own) {
    const { task_id, diff = '', message = null, stat, inherited, digest } = own;
    return { source: 'worktree', task_id, diff, message, stat, inherited, digest, descendants };
  }

  const inPlace = { source: 'folder', task_id, descendants } as const;
  // The task changed files on another machine, so files of the same names on this machine say nothing about it.
  if (outcome.worker) return { ...inPlace, diff: '', message: `These files are on the worker ${outcome.worker}.` };

  const tasks = await Promise.all(
    (options.piece ? piece : [{ task_id }]).map((task) => delegation.detail(task.task_id)),
  );
  const files = tasks.flatMap((task) =>
    [...task.outcome.files_modified, ...(task.outcome.files_maybe_modified ?? []), ...task.attach.files_changed].map(
      (file) => resolve(task.cwd, file),
    ),
  );
  const diff = await diffUncommitted(cwd, [...new Set(files)], env);
  const message = diff === undefined ? `There is no diff, since ${cwd} is not in a git checkout.` : null;
  return { ...inPlace, diff: diff ?? '', message };
}
