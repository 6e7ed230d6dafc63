import { z } from 'zod';
import type * as Core from '../../core/approval.ts';
import type { Shape } from './shape.ts';
import { time } from './views.ts';

const APPROVAL = {
  approval_id: z.string(),
  task_id: z.string(),
  batch_id: z.string(),
  goal: z.string(),
  agent: z.string(),
  cwd: z.string().describe('The folder that the agent works in, which may be in a worktree.'),
  call: z.string().describe('The exact call. An agent wrote it, so show it whole, with its invisible characters.'),
  asked_by: z.string().describe('The rule or hook that asks for the approval.'),
  asked_at: time,
  expires_at: time.describe('With no answer by then, the call is refused. Epoch milliseconds.'),
} satisfies Shape<Core.Approval>;

const Approval = z.object(APPROVAL).meta({ id: 'Approval' });

export const Approvals = z.object({ approvals: z.array(Approval), now: time }).meta({ id: 'Approvals' });

export const AnsweredApproval = z
  .object({ ...APPROVAL, answer: z.enum(['approved', 'denied']) } satisfies Shape<Core.AnsweredApproval>)
  .meta({ id: 'AnsweredApproval' });

export const DenyRequest = z
  .strictObject({ text: z.string().describe('What the agent is told.').optional() })
  .meta({ id: 'DenyRequest' });
