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

/** What the OpenAPI document says about the settings whose names do not explain them. */
const DESCRIPTIONS: Record<string, string> = {
  cwd: "The task's folder. A relative one starts where `errand ui` was started.",
  worktree_dependencies: '`auto`, `none`, or the ignored folders that a worktree gets a copy of.',
  worktree_include: 'Ignored files that a worktree gets a copy of, as git pathspecs.',
  worktree_setup: 'A shell command that prepares a new worktree.',
  worktree_root: 'The folder in which worktrees are made.',
  verify: 'A command that must succeed before the task counts as completed.',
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

function schemaOf(setting: NamedSetting): z.ZodType {
  const form = jsonFormOf(setting);
  const schema = (form === 'choice' ? z.enum(choicesOf(setting)) : SCHEMAS[form]).optional();
  const description = DESCRIPTIONS[setting.name];
  return description ? schema.describe(description) : schema;
}
