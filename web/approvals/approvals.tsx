// The two places that show an approval. Each shows one at a time, and keeps it even after it has ended, until the user
// asks for the next. So no call ever takes the place of the one that the user has read.

import { ArrowRight, X } from 'lucide-react';
import { useState } from 'react';
import type { Approval } from '../../src/core/approval.ts';
import { useApprovals } from '../api/queries.ts';
import { Empty, Pending } from '../parts/notices.tsx';
import { ApprovalCard } from './approval-card.tsx';

/** The approvals of a task or batch and of its descendants, on its own page. */
export function TaskApprovals({ id, isLive }: { id: string; isLive: boolean }) {
  const { data } = useApprovals({ below: id, enabled: isLive });
  const pending = (isLive && data?.approvals) || [];
  const [shown, setShown] = useState<Approval>();
  if (!shown && pending[0]) setShown(pending[0]);
  if (!shown || !data) return null;
  const at = pending.findIndex(({ approval_id }) => approval_id === shown.approval_id);
  const others = [...pending.slice(at + 1), ...pending.slice(0, Math.max(0, at))];
  return (
    <ApprovalCard key={shown.approval_id} approval={shown} isPending={at >= 0} now={data.now}>
      {others.length > 0 && (
        <button type="button" onClick={() => setShown(others[0])}>
          Next call ({others.length} waiting) <ArrowRight />
        </button>
      )}
      {pending.length === 0 && (
        <button type="button" className="bare" aria-label="Close" onClick={() => setShown(undefined)}>
          <X />
        </button>
      )}
    </ApprovalCard>
  );
}

/** One approval, beside the inbox's list. `onNext` opens another item, if there is one. */
export function InboxApproval({ id, onNext }: { id: string; onNext: (() => void) | undefined }) {
  const { data, error } = useApprovals();
  const pending = data?.approvals.find(({ approval_id }) => approval_id === id);
  const [shown, setShown] = useState<Approval>();
  if (!shown && pending) setShown(pending);
  if (!data) return <Pending what="the approval" error={error} />;
  const next = onNext && (
    <button type="button" onClick={onNext}>
      Next item <ArrowRight />
    </button>
  );
  if (!shown) return <Empty title="This call no longer waits">{next}</Empty>;
  return (
    <ApprovalCard approval={shown} isPending={pending !== undefined} now={data.now}>
      {next}
    </ApprovalCard>
  );
}
