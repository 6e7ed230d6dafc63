// The operations with which a person answers the calls that wait for approval.

import { z } from 'zod';
import { commaSeparated, operation } from './operation.ts';
import { AnsweredApproval, Approvals, DenyRequest } from './schemas/approvals.ts';

export const APPROVAL_OPERATIONS = [
  operation(
    {
      name: 'approvals',
      route: 'GET /approvals',
      summary: 'The calls that wait for a person, oldest first',
      query: z.strictObject({
        ids: commaSeparated(z.string()).describe('Only those of these tasks or batches, and of their descendants.'),
      }),
      response: Approvals,
    },
    async ({ delegation, query }) => ({ approvals: await delegation.approvals(query.ids), now: Date.now() }),
  ),
  operation(
    {
      name: 'approve',
      route: 'POST /approvals/{id}/approve',
      summary: 'Let that one call run, once',
      response: AnsweredApproval,
    },
    ({ delegation, id }) => delegation.approve(id),
  ),
  operation(
    {
      name: 'deny',
      route: 'POST /approvals/{id}/deny',
      summary: 'Refuse the call',
      body: DenyRequest,
      response: AnsweredApproval,
    },
    ({ delegation, id, body }) => delegation.deny(id, body.text),
  ),
];
