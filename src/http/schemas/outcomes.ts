import { z } from 'zod';
import { EVIDENCE } from '../../core/checks/evidence.ts';
import type * as DelegationApi from '../../core/delegation.ts';
import { ERROR_CODES } from '../../core/errors.ts';
import type * as Core from '../../core/outcome.ts';
import { STATUS_OF_REASON, STATUSES } from '../../core/outcome.ts';
import { anyJson, type Shape } from './shape.ts';

export const texts = z.array(z.string());
export const textOrNull = z.string().nullable();
/** A figure that is not known is `null`, never 0. */
export const figure = z.number().nullable();

export const Status = z.enum(STATUSES).meta({ id: 'Status' });
export const ExitReason = z.enum(Object.keys(STATUS_OF_REASON) as Core.ExitReason[]).meta({ id: 'ExitReason' });
export const Tokens = z.object({ input: z.number(), output: z.number() }).meta({ id: 'Tokens' });
export const Evidence = z.enum(EVIDENCE).meta({ id: 'Evidence', description: 'What an ended task rests on.' });

const CheckResult = z.object({
  command: z.string(),
  passed: z.boolean(),
  output: z.string(),
  changed_checks: texts.describe("The check passes only with the task's changes to these files.").optional(),
});

const Try = z
  .object({
    status: Status,
    exit_reason: ExitReason,
    evidence: Evidence,
    error: textOrNull,
    agent: z.string(),
    model: textOrNull,
    api_calls: figure,
    tool_calls: figure,
    tokens: Tokens.nullable(),
    cost_usd: figure,
  } satisfies Shape<Core.Try>)
  .meta({ id: 'Try', description: "How one of a task's tries ended." });

export const Outcome = z
  .object({
    task_index: z.int(),
    task_id: z.string(),
    name: z.string().optional(),
    status: Status,
    exit_reason: ExitReason.nullable(),
    error: textOrNull,
    evidence: Evidence.optional(),
    outdated_evidence: z
      .object({ was: Evidence, files: texts })
      .describe('Set if a person took the task over, and these files have changed since its check.')
      .optional(),
    continues: z.string().describe('The id of the task that this one resumed.').optional(),
    latest: z
      .object({ task_id: z.string(), status: Status, exit_reason: ExitReason.nullable() })
      .describe('Once this task has been resumed: how the newest task of its piece of work stands.')
      .optional(),
    summary: z.string().describe('The final answer, whole; the last text so far if the task did not complete.'),
    report: z.object({ did: texts, found: texts, issues: texts }),
    files_modified: texts.describe("Measured, relative to the task's folder."),
    files_maybe_modified: texts.optional(),
    warnings: texts,
    denied: texts,
    agent: z.string(),
    model: textOrNull,
    api_calls: figure,
    tool_calls: figure,
    tokens: Tokens.nullable(),
    cost_usd: figure,
    duration_seconds: figure,
    activity: z.string().optional(),
    descendants: z
      .object({
        counts: z.partialRecord(Status, z.int()),
        evidence: z.partialRecord(Evidence, z.int()).optional(),
        tokens: Tokens.nullable(),
        cost_usd: figure,
      })
      .optional(),
    output: anyJson.optional(),
    verify: CheckResult.optional(),
    verify_hidden: CheckResult.optional(),
    tries: z
      .array(Try)
      .describe(
        "The tries that have ended, in order. The task's figures cover them all, and its work is the last one's.",
      )
      .optional(),
    worktree: z.object({ path: z.string(), branch: z.string() }).optional(),
    missed_steer: z.string().optional(),
    next: z.string().describe('For work that waits for somebody: the command that deals with it.').optional(),
    worker: z.string().describe('The cluster worker that ran it.').optional(),
  } satisfies Shape<Core.Outcome>)
  .meta({ id: 'Outcome', description: "One task's result, or how it stands. A figure that is not known is null." });

export const BatchOutcome = z
  .object({
    batch_id: textOrNull,
    total_duration_seconds: z.number(),
    results: z.array(Outcome),
  } satisfies Shape<Core.BatchOutcome>)
  .meta({ id: 'BatchOutcome' });

export const Receipt = z
  .object({
    batch_id: z.string(),
    task_ids: texts,
    joined: z.boolean().describe('The key was used before, so nothing new was started.'),
  } satisfies Shape<DelegationApi.Receipt>)
  .meta({ id: 'Receipt' });

export const Affected = z.object({ task_ids: texts }).meta({ id: 'Affected' });

export const Refusal = z
  .object({ error: z.object({ code: z.enum(ERROR_CODES), message: z.string() }) })
  .meta({ id: 'Refusal' });
