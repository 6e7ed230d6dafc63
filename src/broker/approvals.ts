import type { AnsweredApproval, Approval, Verdict } from '../core/approval.ts';
import { ErrandError } from '../core/errors.ts';
import type { Caller } from '../core/task.ts';
import { formatDuration, shortId } from '../core/text.ts';
import { isAlive, ownIdentity } from '../processes/identity.ts';
import {
  addAttendant,
  approvalsWithIdPrefix,
  decideApproval,
  isBeingStopped,
  pendingApprovals,
  type StoredApproval,
} from '../store/approvals.ts';
import type { Database } from '../store/database.ts';
import { ancestorsOf, findTask, type TaskRow } from '../store/tasks.ts';
import { canSee, isPerson } from './scope.ts';

// Listing the calls that wait for a person, and storing that person's answers.

export type Answer = Extract<Verdict, { type: 'approved' | 'denied' }>;

const LISTED_MATCHES = 5;
const LONGEST_TEXT = 10_000;

/** The pending approvals that the caller sees. With `below`, only those of these tasks and their descendants. */
export function approvalsFor(db: Database, caller: Caller, below?: TaskRow[]): Approval[] {
  return pendingApprovals(db, Date.now()).filter(({ task_id }) => {
    const task = findTask(db, task_id);
    if (!task || !canSee(caller, task)) return false;
    const lineage = [task.id, ...ancestorsOf(task)];
    return below?.some(({ id }) => lineage.includes(id)) ?? true;
  });
}

/** Call this inside a write. The checks are then in its transaction, so an answer and an expiry cannot both count. */
export function answerApproval(
  db: Database,
  caller: Caller,
  id: string,
  answer: Answer,
  now: number,
): AnsweredApproval {
  requirePerson(caller);
  const stored = resolveApproval(db, id);
  const { approval } = stored;
  const cause = whyClosed(db, stored, now);
  if (cause)
    throw new ErrandError('wrong_state', `Approval ${shortId(approval.approval_id)} cannot be answered: ${cause}.`);
  decideApproval(db, approval.approval_id, answer);
  return { ...approval, answer: answer.type };
}

export function denialWith(text: unknown = ''): Answer {
  if (typeof text !== 'string') throw new ErrandError('invalid_input', 'The reason for a refusal must be text.');
  if (text.length > LONGEST_TEXT) {
    throw new ErrandError('limit_exceeded', `The reason for a refusal may be ${LONGEST_TEXT} characters at most.`);
  }
  return { type: 'denied', text: text.trim() || undefined };
}

/** Records that this process asks the person about these tasks' approvals, for as long as it runs. Call it inside a write. */
export function attend(db: Database, caller: Caller, taskIds: string[]): void {
  if (isPerson(caller)) addAttendant(db, taskIds, ownIdentity());
}

function requirePerson(caller: Caller): void {
  if (isPerson(caller)) return;
  throw new ErrandError('access_denied', 'Only a person can answer an approval. Tell the user that one is waiting.');
}

function resolveApproval(db: Database, id: string): StoredApproval {
  const prefix = typeof id === 'string' ? id.trim().toLowerCase() : '';
  if (prefix === '') throw new ErrandError('invalid_input', 'Expected the id of an approval.');
  const [match, ...others] = approvalsWithIdPrefix(db, prefix, LISTED_MATCHES);
  if (!match) {
    throw new ErrandError('not_found', `No approval has the id ${JSON.stringify(id)}. \`errand inbox\` lists them.`);
  }
  if (others.length === 0) return match;
  const ids = [match, ...others].map(({ approval }) => approval.approval_id).join(', ');
  throw new ErrandError('ambiguous_id', `The id ${JSON.stringify(id)} matches the approvals ${ids}. Give more of it.`);
}

/** Why an answer would come too late, if it would. */
function whyClosed(
  db: Database,
  { approval, attempt, asker, verdict }: StoredApproval,
  now: number,
): string | undefined {
  const { task_id, asked_at, expires_at } = approval;
  const expired = `no answer came within ${formatDuration(expires_at - asked_at)}, so the call was refused`;
  if (verdict?.type === 'approved' || verdict?.type === 'denied') return `it has been ${verdict.type} already`;
  if (verdict?.type === 'expired') return expired;
  if (verdict?.type === 'unattended') return 'the terminal that asked has gone, so the call was refused';

  const task = findTask(db, task_id);
  const name = `task ${shortId(task_id)}`;
  if (task?.attempt !== attempt) return `${name} has been restarted since it asked, which made the request void`;
  if (task.ended_at !== null) return `${name} has ended (${task.exit_reason})`;
  if (isBeingStopped(db, task)) return `${name} is being stopped`;
  if (verdict) return `the agent of ${name} no longer waits for it`;
  if (!isAlive(asker)) return `the runner of ${name} has died, which made the request void`;
  return now >= expires_at ? expired : undefined;
}
