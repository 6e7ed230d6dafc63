// The operations with which a person answers the calls that wait for approval.

import { z } from 'zod';
import type { DelegationApi } from '../core/delegation.ts';
import { ErrandError } from '../core/errors.ts';
import { commaSeparated, operation, type ServerContext } from './operation.ts';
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
    ({ id, ...server }) => personOf(server).approve(id),
  ),
  operation(
    {
      name: 'deny',
      route: 'POST /approvals/{id}/deny',
      summary: 'Refuse the call',
      body: DenyRequest,
      response: AnsweredApproval,
    },
    ({ id, body, ...server }) => personOf(server).deny(id, body.text),
  ),
];

/** An agent that has started the server has read its token, so a request with that token need not be a person's. */
function personOf({ delegation, startedByAgent }: ServerContext): DelegationApi {
  if (!startedByAgent) return delegation;
  throw new ErrandError(
    'access_denied',
    'An agent started this server, so it takes no answers to approvals. Run `errand ui` in a terminal of your own.',
  );
}
