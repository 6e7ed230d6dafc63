import { z } from 'zod';
import type { ProjectSummary } from '../../config/projects.ts';
import { ACCESS_LEVELS } from '../../core/access.ts';
import type * as Events from '../../core/events.ts';
import type * as Core from '../../core/views.ts';
import { PHASES } from '../../core/views.ts';
import { ExitReason, figure, Outcome, Status, Tokens, textOrNull, texts } from './outcomes.ts';
import { anyJson, type Shape } from './shape.ts';

const time = z.number().describe('Epoch milliseconds.');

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
  remote_descendants: Outcome.shape.descendants.describe('What it started on its worker, and is listed only there.'),
} satisfies Shape<Core.TaskSummary>;

const TaskSummary = z.object(SUMMARY).meta({ id: 'TaskSummary' });

export const TaskDetail = z
  .object({
    ...SUMMARY,
    context: textOrNull,
    access: z.enum(ACCESS_LEVELS),
    can: z.object({ steer: z.boolean(), resume: z.boolean() }),
    outcome: Outcome,
  } satisfies Shape<Core.TaskDetail>)
  .meta({ id: 'TaskDetail' });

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

const WorktreeResult = z
  .object({
    task_id: z.string(),
    state: z.enum(['changed', 'unchanged', 'merged', 'conflict', 'discarded', 'skipped', 'failed']),
    files: texts,
    diff: z.string().optional(),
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
  })
  .meta({ id: 'Changes' });

const entry = <const Type extends string[], Fields extends z.ZodRawShape>(types: Type, fields: Fields) =>
  z.object({ seq: z.int(), task_id: z.string(), at: time, type: z.literal(types), ...fields });

export const LogEntry = z
  .union([
    entry(['queued', 'message_end', 'text_void'], {}),
    entry(['started'], { agent: z.string() }),
    entry(['prompt', 'steer', 'text', 'reasoning', 'retry', 'warning', 'denied'], { text: z.string() }),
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
