import { z } from 'zod';
import type { ProjectSummary } from '../../config/projects.ts';
import { ACCESS_LEVELS } from '../../core/access.ts';
import type * as CoreAttach from '../../core/attach.ts';
import { ERROR_CODES } from '../../core/errors.ts';
import type * as Events from '../../core/events.ts';
import type * as CoreInbox from '../../core/inbox.ts';
import { INBOX_KINDS } from '../../core/inbox.ts';
import type * as Core from '../../core/views.ts';
import { PHASES } from '../../core/views.ts';
import { Evidence, ExitReason, figure, Outcome, Status, Tokens, textOrNull, texts } from './outcomes.ts';
import { anyJson, type Shape } from './shape.ts';

export const time = z.number().describe('Epoch milliseconds.');

const SUMMARY = {
  task_id: z.string(),
  parent_id: textOrNull,
  batch_id: z.string(),
  task_index: z.int(),
  kind: z.enum(['lead', 'delegate', 'ask']),
  name: textOrNull,
  status: Status,
  exit_reason: ExitReason.nullable(),
  error: textOrNull,
  evidence: Outcome.shape.evidence,
  outdated_evidence: Outcome.shape.outdated_evidence,
  try_count: z.int().describe('Set once it has ended, if it had more than one try.').optional(),
  check_warning: z.string().describe('Set while it runs, if its check could not start before the task.').optional(),
  goal: z.string(),
  agent: z.string(),
  project: textOrNull,
  address: textOrNull.describe('Who was asked.'),
  cwd: z.string(),
  phase: z.enum(PHASES),
  step: textOrNull.describe('The current step, or what a queued task is behind.'),
  last_sign: textOrNull,
  quiet_seconds: figure.describe('Time since the last sign of life.'),
  window_seconds: figure.describe('The silence that would end it now.'),
  runner_pid: figure,
  tokens: Tokens.nullable(),
  cost_usd: figure,
  created_at: time,
  started_at: time.nullable(),
  ended_at: time.nullable(),
  signs: z
    .array(z.tuple([z.number(), z.number()]))
    .describe('The stretches in which it showed signs of life, in seconds after `created_at`.')
    .optional(),
  worker: Outcome.shape.worker,
  latest: Outcome.shape.latest,
  remote_descendants: Outcome.shape.descendants.describe('What it started on its worker, and is listed only there.'),
} satisfies Shape<Core.TaskSummary>;

const TaskSummary = z.object(SUMMARY).meta({ id: 'TaskSummary' });

const Handling = z
  .object({
    state: z.enum(['landed', 'merged', 'discarded', 'left_out']),
    branch: z.string().optional(),
    request: z.string().describe('A message for a resume, with which the agent can resolve the conflict.').optional(),
    message: z.string().optional(),
    output: z.string().describe('The conflicting hunks, or the output of the check or hook that failed.').optional(),
    next: z.string().optional(),
  } satisfies Shape<CoreInbox.Handling>)
  .meta({ id: 'Handling', description: 'What was last done with a piece of work after its latest task had ended.' });

export const TaskDetail = z
  .object({
    ...SUMMARY,
    context: textOrNull,
    access: z.enum(ACCESS_LEVELS),
    can: z.object({ steer: z.boolean(), resume: z.boolean() }),
    outcome: Outcome,
    piece: z.array(TaskSummary).describe('All tasks of its piece of work, oldest first.'),
    handling: Handling.optional(),
    attach: z.object({
      attached: z.boolean().describe('A person has its conversation open through `errand attach` now.'),
      files_changed: texts.describe('The files that have changed since a person took it over.'),
      refusal: z
        .object({ code: z.enum(ERROR_CODES), message: z.string() })
        .describe('Why its conversation cannot be opened. A task that only has to be stopped first has none.')
        .optional(),
    }),
    pending_steers: texts.describe('Steers that the agent has not yet taken.'),
    limits: z
      .object({ ceiling_seconds: z.number(), max_iterations: z.int(), max_tokens: figure, max_cost_usd: figure })
      .describe('The limits that it ran under, which a resume keeps unless it raises them.'),
  } satisfies Shape<Core.TaskDetail>)
  .meta({ id: 'TaskDetail' });

export const AttachCommand = z
  .object({
    task_id: z.string().describe('The latest task of the piece of work.'),
    command: z.string().describe('For a POSIX shell.'),
    cwd: z.string().describe('The folder in which to run it.'),
    warnings: texts,
  } satisfies Shape<CoreAttach.AttachCommand>)
  .meta({ id: 'AttachCommand' });

export const Timeline = z
  .object({ now: time, tasks: z.array(TaskSummary) })
  .meta({ id: 'Timeline', description: 'Tasks with their `signs`, each parent before its children.' });

export const TaskPage = z
  .object({ tasks: z.array(TaskSummary), next: textOrNull.describe('The `before` of the next page.') })
  .meta({ id: 'TaskPage' });

export const Workstate = z
  .object({
    address: z.string(),
    description: textOrNull,
    state: z.enum(['idle', 'working', 'waiting', 'failed']),
    kind: z.enum(['ask', 'delegate']).nullable(),
    task_id: textOrNull,
    message: textOrNull.describe('Why the last task failed.'),
    queued: z.int(),
  } satisfies Shape<Core.Workstate>)
  .meta({ id: 'Workstate' });

const Project = z
  .object({
    name: z.string(),
    folder: z.string(),
    agents: texts,
    trusted: texts,
    problem: textOrNull.describe('Why it cannot be used as it stands.'),
  } satisfies Shape<ProjectSummary>)
  .meta({ id: 'Project' });

export const Projects = z
  .object({ cwd: z.string().describe('Where a task runs unless it says otherwise.'), projects: z.array(Project) })
  .meta({ id: 'Projects' });

const InboxItem = z
  .object({
    kind: z.enum(INBOX_KINDS),
    approval_id: z.string().describe('For an approval: the id with which to answer it.').optional(),
    task_id: z.string().describe('The latest task of the piece of work.'),
    batch_id: z.string().describe("The batch of the piece's first task."),
    name: textOrNull,
    goal: z.string(),
    detail: z.string().describe('The exact call, the question, the error, or the files concerned.'),
    asked_by: z.string().describe('For an approval: the rule or hook that asks for it.').optional(),
    expires_at: time.optional(),
    next: z.string().describe('The command that deals with the item.'),
    evidence: Evidence,
    project: textOrNull,
    cwd: z.string(),
    ended_at: time,
  } satisfies Shape<CoreInbox.InboxItem>)
  .meta({ id: 'InboxItem' });

export const Inbox = z
  .object({
    items: z.array(InboxItem),
    elsewhere: z.int().describe('How many more items other projects have.'),
    older: z.int().describe('How many items `recent` left out.').optional(),
    next: texts.describe('Commands that each deal with several items at once.'),
  } satisfies Shape<CoreInbox.Inbox>)
  .meta({ id: 'Inbox' });

const FileStat = z
  .object({
    path: z.string(),
    change: z.enum(['added', 'changed', 'renamed', 'deleted']),
    from: z.string().describe('The path before a rename.').optional(),
    added: figure.describe('Null for a binary file.'),
    deleted: figure,
  } satisfies Shape<Core.FileStat>)
  .meta({ id: 'FileStat' });

const WorktreeResult = z
  .object({
    task_id: z.string(),
    lead_id: z.string().describe('For the work of a subagent: the task that started it.').optional(),
    state: z.enum(['changed', 'unchanged', 'merged', 'conflict', 'discarded', 'skipped', 'failed']),
    files: texts,
    diff: z.string().optional(),
    stat: z.array(FileStat).optional(),
    inherited: z
      .array(z.object({ task_id: z.string(), stat: z.array(FileStat), diff: z.string().optional() }))
      .describe('The unmerged changes of the tasks that this one came after, which a merge brings too.')
      .optional(),
    digest: z.string().describe('Names exactly these changes, for the `digests` of a later request.').optional(),
    stale: z.boolean().describe('The work has changed since the diff whose digest was given.').optional(),
    branch: textOrNull.optional(),
    hunks: z.string().optional(),
    next: z.string().optional(),
    message: z.string().optional(),
  } satisfies Shape<Core.WorktreeResult>)
  .meta({ id: 'WorktreeResult' });

export const WorktreeResults = z.object({ results: z.array(WorktreeResult) }).meta({ id: 'WorktreeResults' });

export const Changes = z
  .object({
    source: z.enum(['worktree', 'folder']).describe('A `folder` diff shows what is uncommitted now, whoever wrote it.'),
    diff: z.string(),
    message: textOrNull.describe('Why there is no diff, or what it leaves out.'),
    task_id: z.string().describe('For a worktree: the latest task of the piece of work, which `digest` belongs to.'),
    ...WorktreeResult.pick({ stat: true, inherited: true, digest: true }).shape,
    descendants: z.array(WorktreeResult).describe('The diffs of the tasks that it started, which a merge brings too.'),
  })
  .meta({ id: 'Changes' });

const entry = <const Type extends string[], Fields extends z.ZodRawShape>(types: Type, fields: Fields) =>
  z.object({ seq: z.int(), task_id: z.string(), at: time, type: z.literal(types), ...fields });

export const LogEntry = z
  .union([
    entry(['queued', 'message_end', 'text_void'], {}),
    entry(['started'], { agent: z.string() }),
    entry(['prompt', 'steer', 'text', 'reasoning', 'retry', 'warning', 'denied'], { text: z.string() }),
    entry(['approval'], {
      approval_id: z.string(),
      state: z.enum(['asked', 'approved', 'denied', 'expired', 'unattended', 'withdrawn']),
      text: z.string().describe("The call when it is asked about, and the person's reason when it is denied."),
    }),
    entry(['backoff'], { ms: z.number(), text: z.string() }),
    entry(['compaction'], { state: z.enum(['started', 'ended']) }),
    entry(['tool_start'], {
      id: z.string(),
      name: z.string(),
      input: anyJson,
      effect: z.enum(['none', 'paths', 'any']),
    }),
    entry(['tool_output'], { id: z.string(), text: z.string() }),
    entry(['tool_end'], { id: z.string(), output: z.string(), failed: z.boolean(), paths: texts.optional() }),
    entry(['ended'], { status: Status, exit_reason: ExitReason, error: textOrNull }),
  ])
  .meta({ id: 'LogEntry' }) satisfies z.ZodType<Events.LogEntry>;
