import { z } from 'zod';
import { ACCESS_LEVELS } from '../core/access.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import { unpack } from '../drivers/remote/parcel.ts';
import { type Parcel, PROTOCOL, type Request } from '../drivers/remote/protocol.ts';

const [text, number] = [z.string().optional(), z.number().optional()];

/** Keys that are not named here are dropped, so no request can reach a setting that chooses a program or a server. */
const schema: z.ZodType<Request> = z.object({
  protocol: z.number().max(PROTOCOL, 'it comes from a newer errand, so upgrade this worker'),
  kind: z.enum(['lead', 'delegate', 'ask']),
  project: z.string(),
  folder: z.string(),
  pool: text,
  ask: z.object({ agent: z.string(), from: z.string(), fresh: z.boolean() }).optional(),
  goal: z.string(),
  context: text,
  sender: z.object({ project: text, isAgent: z.boolean(), holdsSlot: z.boolean().optional() }),
  machine: z.string(),
  lineage: z.object({ depth: z.int().min(0), asked: z.array(z.string()) }),
  access: z.enum(ACCESS_LEVELS),
  needsSandbox: z.boolean(),
  limits: z.object({
    inactivity: text,
    tool_inactivity: text,
    ceiling: text,
    startup: text,
    concurrency: number,
    max_iterations: number,
    verify_rounds: number,
    max_depth: number,
    max_hops: number,
    max_tree_tasks: number,
    max_tokens: number,
    max_cost_usd: number,
  }),
  checks: z.object({
    worktree: z.boolean().optional(),
    worktree_dependencies: z.array(z.string()).optional(),
    worktree_include: z.array(z.string()).optional(),
    worktree_setup: text,
    verify: text,
    output_schema: z.record(z.string(), z.json()).optional(),
  }),
  seat: z.object({ worker: z.string(), task: z.string() }).optional(),
  resumes: z.object({ message: text, lastText: z.string() }).optional(),
});

export function readRequest(parcel: Parcel): Request {
  try {
    return schema.parse(unpack(parcel));
  } catch (error) {
    const problem = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new ErrandError('invalid_input', `The request cannot be read: ${problem}`);
  }
}
