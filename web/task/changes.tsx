import { GitMerge, Trash2 } from 'lucide-react';
import { useEffect, useState } from 'react';
import { isLive } from '../../src/core/outcome.ts';
import { plural, shortId } from '../../src/core/text.ts';
import type { WorktreeResult } from '../../src/core/views.ts';
import { post, taskPath } from '../api/client.ts';
import { type Changes, type Piece, useAction, useChanges } from '../api/queries.ts';
import { LandButton } from '../inbox/land-dialog.tsx';
import { isFinished } from '../model/inbox.ts';
import { type Digests, digestsOf, hasUnread, readDigests } from '../model/reviews.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Message, Problem } from '../parts/notices.tsx';
import { Diff } from './diff.tsx';
import { Section } from './sections.tsx';

type Action = 'merge' | 'discard';

/** The diff of a piece of work as it now stands, and what can be done with it. */
export function Files({ piece }: { piece: Piece }) {
  const { tasks, current, lastStarted } = piece;
  const { data: changes, error, refetch } = useChanges(piece);
  const isPieceLive = isLive(current.status);
  const { read, isChanged, markRead } = useReading(isPieceLive ? undefined : changes);
  const act = useAction(async (action: Action) => {
    const { results } = await post<{ results: WorktreeResult[] }>(taskPath(current.task_id, action), { digests: read });
    // The new diff is on the page before the refusal is, so the refusal never points at the old one.
    if (results.some(({ stale }) => stale)) markRead((await refetch()).data);
    return results;
  });

  // A worktree's own list covers all of its tasks, and leaves out what a later task has undone.
  const measured = changes?.source === 'folder' ? tasks : [lastStarted];
  const byHand = changes?.source === 'folder' ? current.attach.files_changed : [];
  const modified = [...measured.flatMap(({ outcome }) => outcome.files_modified), ...byHand];
  const maybe = measured.flatMap(({ outcome }) => outcome.files_maybe_modified ?? []);
  const hasWorktree = lastStarted.outcome.worktree !== undefined;
  const hasWork = hasWorktree || (changes !== undefined && Object.keys(digestsOf(changes)).length > 0);
  if (modified.length + maybe.length === 0 && !hasWork && !act.data) return null;

  const buttons = hasWork && !isPieceLive && (
    <WorktreeButtons piece={piece} changes={changes} act={act.mutate} busy={act.isPending || !changes || !read} />
  );
  return (
    <Section title="Files" aside={buttons}>
      <Problem error={act.error ?? error} />
      {act.data?.map((result, _, all) => (
        <p key={result.task_id} className="acted" role="status" data-state={result.stale ? 'stale' : result.state}>
          {all.length > 1 && <code>{shortId(result.task_id)} </code>}
          <span>
            <Message text={describe(result, act.variables)} />
          </span>
        </p>
      ))}
      {isChanged && !act.isPending && (
        <p className="acted" role="status" data-state="stale">
          <span>This work has changed since you opened it. Below is the new diff.</span>
          <button type="button" onClick={() => markRead(changes)}>
            I have read it
          </button>
        </p>
      )}
      {changes ? <Diff changes={changes} modified={modified} maybe={maybe} /> : !error && <Loading />}
      <p className="hint">
        {hasWorktree && changes?.stat?.length === 0 && 'Its worktree has no changes of its own. '}
        {changes?.source === 'folder' &&
          changes.diff &&
          'It worked in place, so this is all that is uncommitted in these files now. '}
        {!act.data && changes?.message}
      </p>
    </Section>
  );
}

const Loading = () => <p className="loading">Loading the diff…</p>;

/**
 * Holds on to the digests of the first diff that was shown. The page reads the diff again by itself, and a diff that
 * changed while the user looked away must not count as read.
 */
function useReading(changes: Changes | undefined) {
  const [read, setRead] = useState<Digests>();
  if (changes && !read) setRead(digestsOf(changes));
  useEffect(() => readDigests.add(read ?? {}), [read]);
  return {
    read,
    isChanged: changes !== undefined && read !== undefined && hasUnread(digestsOf(changes), read),
    markRead: (shown: Changes | undefined) => shown && setRead(digestsOf(shown)),
  };
}

interface WorktreeButtonsProps {
  piece: Piece;
  changes: Changes | undefined;
  act(action: Action): void;
  busy: boolean;
}

function WorktreeButtons({ piece: { tasks, current }, changes, act, busy }: WorktreeButtonsProps) {
  const [isConfirming, setConfirming] = useState(false);
  const discard = () => {
    setConfirming(false);
    act('discard');
  };
  const subagents = changes?.descendants.filter(({ digest }) => digest).length ?? 0;
  return (
    <>
      <button type="button" disabled={busy} onClick={() => setConfirming(true)}>
        <Trash2 /> Discard
      </button>
      <button type="button" title="Apply it to your files, uncommitted" disabled={busy} onClick={() => act('merge')}>
        <GitMerge /> Merge
      </button>
      {isFinished(current) && (
        <LandButton ids={[current.task_id]} isNamed disabled={busy}>
          Land
        </LandButton>
      )}
      <Dialog title="Discard this work?" open={isConfirming} onClose={() => setConfirming(false)}>
        <p>
          {tasks.length > 1
            ? 'The worktree and branch are deleted, with the changes of the first task and of every task that resumed it.'
            : "The task's worktree and branch are deleted, with all their changes."}{' '}
          {subagents > 0 && `So is the work of its ${plural(subagents, 'subagent')}. `}
          This cannot be undone.
        </p>
        <div className="dialog-foot">
          <button type="button" onClick={() => setConfirming(false)}>
            Keep it
          </button>
          <button type="button" className="danger" onClick={discard}>
            Discard for good
          </button>
        </div>
      </Dialog>
    </>
  );
}

function describe({ state, stale, files, branch, message = '' }: WorktreeResult, action: Action | undefined): string {
  if (stale) {
    const done = action === 'merge' ? 'merged' : 'discarded';
    return `It was not ${done}, because the work has changed since you opened it. Below is the new diff.`;
  }
  const words: Partial<Record<typeof state, string>> = {
    merged: `Merged ${plural(files.length, 'file')} into your checkout${branch ? `, on ${branch}` : ''}.`,
    conflict: `Nothing was merged, because these conflict with your checkout: ${files.join(', ')}.`,
    failed: 'That failed:',
    discarded: 'The worktree was discarded.',
    unchanged: 'There was nothing to merge.',
  };
  return `${words[state] ?? 'Nothing was done:'} ${message}`;
}
