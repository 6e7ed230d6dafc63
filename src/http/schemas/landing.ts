import { z } from 'zod';
import type * as Core from '../../core/landing.ts';
import { LAND_STATES } from '../../core/landing.ts';
import { Refusal, texts } from './outcomes.ts';
import { Digests } from './requests.ts';
import type { Shape } from './shape.ts';
import { time } from './views.ts';

export const LandRequest = z
  .strictObject({
    ids: texts.min(1).describe('Tasks or batches, in the order in which they are to land.'),
    branch: z.string().describe('The branch to make or extend. Default: `errand/land-SHORT_ID`.').optional(),
    onto: z.string().describe('Where a new branch starts. Default: `HEAD`.').optional(),
    verify: z.string().describe("A command to run after each piece, instead of the pieces' own checks.").optional(),
    resolve: z.boolean().describe('Send a piece that cannot land back to its agent, and try it once more.').optional(),
    dry_run: z.boolean().describe('Merge and check as usual, but make no branch and no commit.').optional(),
    digests: Digests,
  } satisfies Shape<Core.LandRequest>)
  .meta({ id: 'LandRequest' });

const LandResult = z
  .object({
    task_id: z.string(),
    title: z.string(),
    state: z.enum(LAND_STATES),
    commits: texts,
    files: texts.describe('The changed files; for a conflict, those that conflict.'),
    message: z.string(),
    hunks: z.string().optional(),
    output: z.string().describe('The output of the check or hook that failed.').optional(),
    next: z.string().describe('The command that deals with a piece that was left out.').optional(),
  } satisfies Shape<Core.LandResult>)
  .meta({ id: 'LandResult' });

const LandProgress = z
  .object({
    task_id: z.string(),
    position: z.int().describe("The piece's place in the queue, from 1 to `total`."),
    total: z.int(),
    step: z.string(),
    result: LandResult.optional(),
  } satisfies Shape<Core.LandProgress>)
  .meta({ id: 'LandProgress' });

const LandOutcome = z
  .object({
    branch: z.string(),
    results: z.array(LandResult),
    next: texts.describe('Commands that would review, push or merge the branch.'),
  } satisfies Shape<Core.LandOutcome>)
  .meta({ id: 'LandOutcome' });

export const Landing = z
  .object({
    landing_id: z.string(),
    state: z.enum(['running', 'ended', 'stopped', 'failed']),
    request: LandRequest,
    started_at: time,
    ended_at: time.nullable(),
    progress: z.array(LandProgress).describe('The latest step of each piece whose turn has come, in order.'),
    outcome: LandOutcome.optional().describe('What `errand land --json` prints. It is set at the end.'),
    error: Refusal.shape.error.optional().describe('Why the landing as a whole failed.'),
  })
  .meta({ id: 'Landing' });

export const Landings = z.object({ landings: z.array(Landing) }).meta({ id: 'Landings' });
