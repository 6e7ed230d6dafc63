// The commands with which a person answers an approval: approve and deny.

import type { Command } from 'commander';
import type { AnsweredApproval } from '../../core/approval.ts';
import type { DelegationApi } from '../../core/delegation.ts';
import { shortId } from '../../core/text.ts';
import { refuseInAgentsShell } from '../../processes/agent-shell.ts';
import { withDelegation } from '../connect.ts';
import { print } from '../output.ts';
import { callLines } from '../views/approvals.ts';

const ID_HELP = 'as `errand inbox` shows it; a unique prefix is enough';

export function addApproveCommand(program: Command): void {
  program
    .command('approve')
    .description('Let a call that waits for you run, once')
    .argument('<approval-id>', ID_HELP)
    .action((id: string) => answerWith((delegation) => delegation.approve(id)));
}

export function addDenyCommand(program: Command): void {
  program
    .command('deny')
    .description('Refuse a call that waits for you')
    .argument('<approval-id>', ID_HELP)
    .argument('[text]', 'what to tell the agent')
    .action((id: string, text?: string) => answerWith((delegation) => delegation.deny(id, text)));
}

async function answerWith(answer: (delegation: DelegationApi) => Promise<AnsweredApproval>): Promise<void> {
  refuseInAgentsShell(process.env);
  const answered = await withDelegation(answer);
  const verb = answered.answer === 'approved' ? 'Approved once' : 'Refused';
  await print(answered, (_, screen) => [
    `${verb}, for task ${shortId(answered.task_id)}:`,
    ...callLines(answered.call, '  ', screen),
  ]);
}
