// The first view of the page: what waits for the user, beside the item or landing that is open.

import { ArrowLeft, BellOff, ScrollText } from 'lucide-react';
import { type ReactNode, useMemo, useState } from 'react';
import { Link, useLocation } from 'wouter';
import type { InboxItem } from '../../src/core/inbox.ts';
import { isLive } from '../../src/core/outcome.ts';
import { plural, shortId } from '../../src/core/text.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction, useDropFromInbox, useInbox, useNow, usePiece } from '../api/queries.ts';
import { InboxApproval } from '../approvals/approvals.tsx';
import { useFilters } from '../browser-state.ts';
import { approvalIdIn, INBOX_PARAMETERS, inboxPath, keyOf, placeNameOf, placeOf } from '../model/inbox.ts';
import { Command } from '../parts/command.tsx';
import { Empty, Pending, Problem } from '../parts/notices.tsx';
import { Files } from '../task/changes.tsx';
import { Composer, ResumeBatchButton } from '../task/controls.tsx';
import { Head, Tasks } from '../task/piece.tsx';
import { Brief, Check, Notes, Report } from '../task/sections.tsx';
import { TakeOver } from '../task/takeover.tsx';
import { ItemList } from './item-list.tsx';
import { LandItemsButton } from './land-dialog.tsx';
import { LandingLinks, LandingView } from './landing.tsx';

/** The same as in inbox.css. */
const WIDE = '(width >= 860px)';
const MOST_BATCHES = 50;

export function Inbox({ onNewTask }: { onNewTask(): void }) {
  const [whole, setWhole] = useState(false);
  const { data, error } = useInbox({ whole });
  if (data) {
    return (
      <Board all={data.items} onNewTask={onNewTask}>
        {data.older && (
          <button type="button" className="bare older" disabled={whole} onClick={() => setWhole(true)}>
            Show {data.older.toLocaleString('en')} older questions and failures
          </button>
        )}
      </Board>
    );
  }
  return (
    <main className="board">
      <h1 className="unseen">Inbox</h1>
      <Pending what="the inbox" error={error} />
    </main>
  );
}

/** `children` stand above the list. */
function Board({ all, onNewTask, children }: { all: InboxItem[]; onNewTask(): void; children: ReactNode }) {
  const [, navigate] = useLocation();
  const [place] = useFilters(INBOX_PARAMETERS);
  const { in: scope, landing } = place;
  const items = useMemo(
    () => all.filter((item) => !scope || [placeOf(item), item.batch_id].includes(scope)),
    [all, scope],
  );
  const [ticked, setTicked] = useState<ReadonlySet<string>>(new Set());
  const chosen = items.filter((item) => ticked.has(keyOf(item)));

  const [first, setFirst] = useFirstItem(items, scope, Boolean(place.item ?? landing));
  const openId = landing ? undefined : (place.item ?? first);
  const approvalId = openId && approvalIdIn(openId);

  function nextKey(without: string[]): string | undefined {
    const keys = items.map(keyOf);
    return [...keys.slice(keys.indexOf(openId ?? '') + 1), ...keys].find((key) => !without.includes(key));
  }
  function open(key: string | undefined) {
    if (place.item) navigate(inboxPath({ in: scope, item: key }), { replace: true });
    else setFirst(key);
  }

  const drop = useDropFromInbox();
  /** Takes items that have been dealt with off the list, and opens the next one in place of any of them. */
  function moveOn(ids: string[]) {
    drop(ids);
    if (openId && ids.includes(openId)) open(nextKey(ids));
  }
  const dismiss = useAction(async (ids: string[]) => {
    await post('/inbox/dismiss', { ids });
    moveOn(ids);
  });

  return (
    <main className="inbox" data-open={Boolean(place.item ?? landing)} data-empty={!openId && !landing}>
      <h1 className="unseen">Inbox</h1>
      <div className="inbox-list">
        <div className="toolbar">
          <ScopeMenu items={all} scope={scope} onChoose={(to) => navigate(inboxPath({ in: to }))} />
          {chosen.length > 0 && (
            <button type="button" onClick={() => dismiss.mutate(chosen.map(({ task_id }) => task_id))}>
              <BellOff /> Dismiss {chosen.length}
            </button>
          )}
          {scope && chosen.length === 0 && items[0]?.batch_id === scope && (
            <ResumeBatchButton id={scope} waiting={items} />
          )}
          <LandItemsButton items={chosen.length > 0 ? chosen : items} />
        </div>
        <Problem error={dismiss.error} />
        <LandingLinks place={place} />
        {children}
        {items.length > 0 ? (
          <ItemList items={items} scope={scope} openId={openId} ticked={ticked} onTick={setTicked} />
        ) : (
          <NothingWaits isNarrowed={all.length > 0} onNewTask={onNewTask} />
        )}
        <LiveCount />
      </div>
      {(openId ?? landing) && (
        <div className="inbox-pane task-body" key={openId ?? landing}>
          <Link className="parent back" href={inboxPath({ in: scope })}>
            <ArrowLeft /> Inbox
          </Link>
          {landing && <LandingView id={landing} scope={scope} />}
          {approvalId && (
            <InboxApproval id={approvalId} onNext={nextKey([openId]) ? () => open(nextKey([openId])) : undefined} />
          )}
          {openId && !approvalId && (
            <Review
              id={openId}
              item={all.find((item) => keyOf(item) === openId)}
              onDismiss={() => dismiss.mutate([openId])}
              onResumed={() => moveOn([openId])}
            />
          )}
        </div>
      )}
    </main>
  );
}

/**
 * The item that opens by itself while the address names none, on a screen that has room for it beside the list. It stays
 * open when a more urgent one arrives, since the user may be typing in it.
 */
function useFirstItem(items: InboxItem[], scope: string | undefined, isOtherOpen: boolean) {
  const [first, setFirst] = useState<{ scope?: string; id?: string }>({});
  const kept = first.scope === scope ? first.id : undefined;
  const id = isOtherOpen ? undefined : (kept ?? (matchMedia(WIDE).matches ? items[0] && keyOf(items[0]) : undefined));
  if (id !== first.id) setFirst({ scope, id });
  return [id, (next: string | undefined) => setFirst({ scope, id: next })] as const;
}

interface ReviewProps {
  id: string;
  /** Undefined once the work waits no longer. */
  item: InboxItem | undefined;
  onDismiss(): void;
  onResumed(): void;
}

/** One piece of work, with all that is needed to deal with it. */
function Review({ id, item, onDismiss, onResumed }: ReviewProps) {
  const { piece, error } = usePiece(id);
  if (!piece) return <Pending what="the task" error={error} />;
  const { current, lastStarted } = piece;
  const composer = <Composer task={current} onResumed={onResumed} />;
  const isCompleted = current.status === 'completed';
  return (
    <>
      <Head piece={piece} as="h2" onResumed={onResumed}>
        <Link className="button" href={taskPath(current.task_id)}>
          <ScrollText /> Transcript
        </Link>
        {item && (
          <button type="button" title="Take it off the inbox. Nothing is deleted" onClick={onDismiss}>
            <BellOff /> Dismiss
          </button>
        )}
      </Head>
      {!isCompleted && composer}
      {item?.next.startsWith('git ') && <Command text={item.next} />}
      <Tasks piece={piece} />
      <Brief task={current} />
      <Report task={current} />
      <Notes outcome={current.outcome} />
      <Check outcome={lastStarted.outcome} />
      <Files piece={piece} />
      {isCompleted && composer}
      <TakeOver task={current} />
    </>
  );
}

function ScopeMenu({ items, scope, onChoose }: { items: InboxItem[]; scope?: string; onChoose(scope: string): void }) {
  const options = useMemo(() => {
    const places = [...Map.groupBy(items, placeOf)].map(
      ([value, [item, ...others]]) => [value, `${item && placeNameOf(item)} (${others.length + 1})`] as const,
    );
    const batches = [...Map.groupBy(items, ({ batch_id }) => batch_id)]
      .filter(([id, group]) => group.length > 1 || id === scope)
      .slice(0, MOST_BATCHES)
      .map(([id, group]) => [id, `Batch ${shortId(id)} (${group.length})`] as const);
    return new Map([['', `Everything (${items.length})`], ...places, ...batches]);
  }, [items, scope]);
  return (
    <select aria-label="Project or batch" value={scope ?? ''} onChange={({ target }) => onChoose(target.value)}>
      {[...options].map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
      {scope && !options.has(scope) && <option>{scope}</option>}
    </select>
  );
}

function NothingWaits({ isNarrowed, onNewTask }: { isNarrowed: boolean; onNewTask(): void }) {
  return isNarrowed ? (
    <Empty title="Nothing waits here">
      <Link href="/">Show everything</Link>
    </Empty>
  ) : (
    <Empty title="Nothing waits for you">
      <p>Calls to approve, questions, failures and finished work come here, and stay until you have dealt with them.</p>
      <button type="button" onClick={onNewTask}>
        Start a task
      </button>
    </Empty>
  );
}

/** An item leaves the list when it is resumed, so this says that it is still at work. */
function LiveCount() {
  const count = useNow().data?.tasks.filter(({ status }) => isLive(status)).length ?? 0;
  if (count === 0) return null;
  return (
    <Link className="live-count" href="/now">
      {plural(count, 'task')} still at work
    </Link>
  );
}
