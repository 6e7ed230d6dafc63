// These schemas check only types. The planner refuses wrong values and unknown keys, as it does for every caller.

import { z } from 'zod';
import { DURATION_FORMS } from '../../core/duration.ts';
import type * as Core from '../../core/requests.ts';
import {
  byName,
  choicesOf,
  type JsonForm,
  jsonFormOf,
  type NamedSetting,
  settingsAt,
} from '../../core/settings/lists.ts';
import { anyJson, type Shape } from './shape.ts';

const SCHEMAS: Record<Exclude<JsonForm, 'choice'>, z.ZodType> = {
  string: z.string(),
  strings: z.array(z.string()),
  'string or strings': z.union([z.string(), z.array(z.string())], 'expected a text, or a list of texts'),
  boolean: z.boolean(),
  integer: z.int(),
  number: z.number(),
  duration: z.union([z.string(), z.number()], `expected ${DURATION_FORMS}`).describe(DURATION_FORMS),
  object: z.record(z.string(), anyJson),
};

const COMMAND_OR_FALSE = z.union([z.string(), z.literal(false)], 'expected a shell command, or false');

/** What the OpenAPI document says about the settings whose names do not explain them. */
const DESCRIPTIONS: Record<string, string> = {
  cwd: "The task's folder. A relative one starts where `errand ui` was started.",
  worktree_dependencies: '`auto`, `none`, or the ignored folders that a worktree gets a copy of.',
  worktree_include: 'Ignored files that a worktree gets a copy of, as git pathspecs.',
  worktree_setup: 'A shell command that prepares a new worktree.',
  worktree_root: 'The folder in which worktrees are made.',
  verify: 'A command that must succeed before the task counts as completed, or `auto` for the usual test command.',
  verify_baseline: '`false` skips the run of `verify` before the task.',
  verify_hidden: 'A second command, run once at the end. The agent never sees it or its output.',
  protect: 'Globs of files that the check always gets as they were.',
} satisfies Partial<Record<keyof Core.CallOptions, string>>;

const TASK_OPTIONS = byName(settingsAt('task'), schemaOf) as Shape<Core.TaskOptions>;
const CALL_OPTIONS = byName(settingsAt('call'), schemaOf) as Shape<Core.CallOptions>;

const text = z.string().optional();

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

export const DismissRequest = z
  .strictObject({ ids: z.array(z.string()).min(1).describe('Tasks or batches.') })
  .meta({ id: 'DismissRequest' });

export const Digests = z
  .record(z.string(), z.string())
  .describe('The `digest` of each diff that was reviewed, by its `task_id`. Work that has changed since is left alone.')
  .optional();

export const ReviewedRequest = z.looseObject({ digests: Digests }).meta({ id: 'ReviewedRequest' });

export const Wait = z
  .string()
  .describe('How long to wait for the end, such as `30s`. A lapse harms nothing.')
  .optional();

function schemaOf(setting: NamedSetting): z.ZodType {
  const form = jsonFormOf(setting);
  const ofForm = form === 'choice' ? z.enum(choicesOf(setting)) : SCHEMAS[form];
  const schema = (setting.type === 'check' || setting.type === 'notifier' ? COMMAND_OR_FALSE : ofForm).optional();
  const description = DESCRIPTIONS[setting.name];
  return description ? schema.describe(description) : schema;
}
