import { Check, X } from 'lucide-react';
import { type ReactNode, type SubmitEvent, useEffect, useState } from 'react';
import { Link } from 'wouter';
import { type AnsweredApproval, type Approval, visibleLine, visibleLines } from '../../src/core/approval.ts';
import { formatWholeSeconds, shortId } from '../../src/core/text.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction } from '../api/queries.ts';
import { Problem } from '../parts/notices.tsx';
import { StateIcon } from '../parts/task-labels.tsx';

/** A click this soon after the card has appeared was meant for whatever was there before. */
const ARMED_AFTER_MS = 1000;

/** Matches a character that `visibleLines` has spelled out. */
const SPELLED_OUT = /(\\u\{[0-9a-f]+\})/;

interface Props {
  approval: Approval;
  /** Whether the server still lists the approval. */
  isPending: boolean;
  /** The server's time. */
  now: number;
  /** Stands beside the heading, far from the buttons that answer. */
  children: ReactNode;
}

/** One call, whole, with the buttons that answer it. Give each approval a card of its own, by `key`. */
export function ApprovalCard({ approval, isPending, now, children }: Props) {
  const { approval_id, task_id, goal, agent, cwd, call, asked_by, expires_at } = approval;
  const [text, setText] = useState('');
  const isArmed = useHasPassed(ARMED_AFTER_MS);
  const send = useAction((action: 'approve' | 'deny') =>
    post<AnsweredApproval>(`/approvals/${approval_id}/${action}`, action === 'deny' ? { text } : {}),
  );
  const isOpen = isPending && !send.data;

  // Enter in the field submits the form, so that must be the refusal.
  function deny(event: SubmitEvent) {
    event.preventDefault();
    send.mutate('deny');
  }

  return (
    <section
      className="approval"
      aria-label="Approval"
      tabIndex={-1}
      data-display-state={isOpen ? 'needs approval' : 'idle'}
    >
      <div className="approval-head">
        <StateIcon state="needs approval" />
        <h2>
          {visibleLine(agent)} {isOpen ? 'asks' : 'asked'} to run
        </h2>
        {isOpen && <span className="figure">{formatWholeSeconds(expires_at - now)} left</span>}
        {children}
      </div>
      <Call text={call} />
      <dl>
        <dt>Task</dt>
        <dd>
          <Link href={taskPath(task_id)}>{visibleLine(goal)}</Link> <code>{shortId(task_id)}</code>
        </dd>
        <dt>Folder</dt>
        <dd>{visibleLine(cwd)}</dd>
        <dt>Asked by</dt>
        <dd>{visibleLine(asked_by)}</dd>
      </dl>
      {isOpen && (
        <form onSubmit={deny}>
          <input
            aria-label="If you deny it, tell the agent why"
            placeholder="If you deny it, tell the agent why"
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
          <button type="submit" disabled={!isArmed || send.isPending}>
            <X /> Deny
          </button>
          <button
            type="button"
            className="primary"
            disabled={!isArmed || send.isPending}
            onClick={() => send.mutate('approve')}
          >
            <Check /> Approve
          </button>
        </form>
      )}
      <Problem error={send.error} />
      <p role="status">{!isOpen && !send.isPending && !send.error && endOf(send.data)}</p>
    </section>
  );
}

/** The call is never cut or scrolled, so the buttons come only after its last line. */
function Call({ text }: { text: string }) {
  return (
    <ol className="exact-call" aria-label="The call">
      {visibleLines(text).map((line, number) => (
        <li key={number}>
          {line.split(SPELLED_OUT).map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}
        </li>
      ))}
    </ol>
  );
}

function endOf(answered: AnsweredApproval | undefined): string {
  if (answered)
    return answered.answer === 'approved' ? 'You approved this call, for this once.' : 'You denied this call.';
  return 'This call no longer waits. It was answered elsewhere, ran out of time or was withdrawn. The transcript says which.';
}

function useHasPassed(ms: number): boolean {
  const [hasPassed, setPassed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setPassed(true), ms);
    return () => clearTimeout(timer);
  }, [ms]);
  return hasPassed;
}
