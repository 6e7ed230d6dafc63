import { z } from 'zod';
import { SANDBOX_MODES } from '../../config/options.ts';
import { ACCESS_LEVELS } from '../../core/access.ts';
import { DURATION_FORMS } from '../../core/duration.ts';
import type * as Core from '../../core/requests.ts';
import { anyJson, type Shape } from './shape.ts';

// These check types only. Values and unknown keys are left to the planner, which refuses them as it does everywhere.

const text = z.string().optional();
const texts = z.union([z.string(), z.array(z.string())], 'expected a text, or a list of texts').optional();
const count = z.int().optional();
const duration = z.union([z.string(), z.number()], `expected ${DURATION_FORMS}`).describe(DURATION_FORMS).optional();

const TASK_OPTIONS = {
  agent: text,
  model: text,
  base_url: text,
  api_key_env: text,
  cwd: text.describe("The task's folder. A relative one starts where `errand ui` was started."),
  access: z.enum(ACCESS_LEVELS).optional(),
  worktree: z.boolean().optional(),
  worktree_dependencies: texts.describe('`auto`, `none`, or the ignored folders that a worktree gets a copy of.'),
  worktree_include: texts.describe('Ignored files that a worktree gets a copy of, as git pathspecs.'),
  worktree_setup: text.describe('A shell command that prepares a new worktree.'),
  worktree_root: text.describe('The folder in which worktrees are made.'),
  verify: text.describe('A command that must succeed before the task counts as completed.'),
  verify_rounds: count,
  output_schema: z.record(z.string(), anyJson).optional(),
  inactivity: duration,
  tool_inactivity: duration,
  ceiling: duration,
  startup: duration,
  max_iterations: count,
  max_tokens: count,
  max_cost_usd: z.number().optional(),
} satisfies Shape<Core.TaskOptions>;

const CALL_OPTIONS = {
  ...TASK_OPTIONS,
  concurrency: count,
  subagent: text,
  max_depth: count,
  max_hops: count,
  max_tree_tasks: count,
  sandbox: z.enum(SANDBOX_MODES).optional(),
  env_allow: z.array(z.string()).optional(),
} satisfies Shape<Core.CallOptions>;

const WORK = { goal: z.string(), context: text, name: text };

const after = z
  .union([z.string(), z.array(z.string())], 'expected a name, or a list of names')
  .describe('Names of tasks in the same batch that must complete first.')
  .optional();

const TaskRequest = z
  .looseObject({ ...WORK, after, ...TASK_OPTIONS } satisfies Shape<Core.TaskRequest>)
  .meta({ id: 'TaskRequest' });

export const DelegateRequest = z
  .looseObject({
    ...WORK,
    goal: text,
    after,
    tasks: z.array(TaskRequest).optional(),
    ...CALL_OPTIONS,
  } satisfies Shape<Core.DelegateRequest>)
  .meta({ id: 'DelegateRequest', description: 'One task, or `tasks` with defaults beside them.' });

export const RunRequest = z
  .looseObject({ ...WORK, ...CALL_OPTIONS } satisfies Shape<Core.RunRequest>)
  .meta({ id: 'RunRequest' });

export const AskRequest = z
  .looseObject({
    address: z.string().describe('`Project/Agent`'),
    message: z.string(),
    context: text,
    new: z.boolean().describe('Start the conversation over.').optional(),
    ...CALL_OPTIONS,
  } satisfies Shape<Core.AskRequest>)
  .meta({ id: 'AskRequest' });

export const ResumeRequest = z
  .looseObject({ message: text, ...CALL_OPTIONS } satisfies Shape<Omit<Core.ResumeRequest, 'id'>>)
  .meta({ id: 'ResumeRequest' });

export const SteerRequest = z.strictObject({ text: z.string() }).meta({ id: 'SteerRequest' });
