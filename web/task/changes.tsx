import { GitMerge, Trash2 } from 'lucide-react';
import { memo, useMemo, useState } from 'react';
import { isLive } from '../../src/core/outcome.ts';
import { spellOutControls } from '../../src/core/safe-text.ts';
import { plural, shortId } from '../../src/core/text.ts';
import type { TaskDetail, WorktreeResult } from '../../src/core/views.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction, useChanges, useDetail } from '../api/queries.ts';
import { type FilePatch, type PatchLine, readPatch } from '../model/patch.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Problem } from '../parts/notices.tsx';
import { Check, Section } from './sections.tsx';

const MOST_FILES = 300;
const MOST_UNFOLDED = 8;

/** The diff and the check of the piece of work that `task` belongs to, as it now stands. The two always match. */
export function Changes({ task }: { task: TaskDetail }) {
  const { task_id, status } = task.outcome.latest ?? task;
  return <ChangesAsOf id={task_id} viewed={task} isPieceLive={isLive(status)} />;
}

function ChangesAsOf({ id, viewed, isPieceLive }: { id: string; viewed: TaskDetail; isPieceLive: boolean }) {
  const { data: task, error } = useDetail(id);
  const { data: viewedChanges } = useChanges(viewed);
  if (!task) return <Problem error={error} />;
  const { continues } = task.outcome;
  // A resume that has not started has changed nothing, so the work stands as the task before it left it.
  if (continues && task.started_at === null)
    return <ChangesAsOf id={continues} viewed={viewed} isPieceLive={isPieceLive} />;

  // Without a worktree each task has a diff of its own files, which already shows them as they are now.
  const filesTask = viewedChanges?.source === 'folder' ? viewed : task;
  const sourceOf = (shown: TaskDetail) => (shown.task_id === viewed.task_id ? undefined : shortId(shown.task_id));
  return (
    <>
      <Files task={filesTask} asOf={sourceOf(filesTask)} isPieceLive={isPieceLive || isLive(task.status)} />
      <Check outcome={task.outcome} asOf={sourceOf(task)} />
    </>
  );
}

/**
 * The files that a task was measured to modify, with their diff and what can be done with the worktree. `asOf` is the
 * task's short id, if it is not the task whose page this is.
 */
function Files({ task, asOf, isPieceLive }: { task: TaskDetail; asOf?: string; isPieceLive: boolean }) {
  const { files_modified, files_maybe_modified: maybe = [], worktree, continues } = task.outcome;
  const { data: changes, error } = useChanges(task);
  const patches = useMemo(() => readPatch(changes?.diff ?? ''), [changes]);
  const act = useAction((action: string) => post<{ results: WorktreeResult[] }>(taskPath(task.task_id, action)));

  // A patch's paths start at the top of the checkout, while those of `files_modified` start at the task's folder.
  const isSame = (path: string, file: string) => `/${path}`.endsWith(`/${file.replace(/^(\.\.\/)+/, '')}`);
  const undiffed = [...files_modified, ...maybe].filter((file) => !patches.some(({ path }) => isSame(path, file)));
  const files = [...patches, ...undiffed.map((path) => ({ path, lines: [] }))];
  if (files.length === 0 && !worktree && !act.data) return null;

  const canAct = worktree && !isPieceLive;
  const isShared = asOf !== undefined || continues !== undefined;
  const isUncommitted = changes?.source === 'folder' && patches.length > 0;
  return (
    <Section
      title="Files"
      aside={canAct && <WorktreeButtons isShared={isShared} act={act.mutate} busy={act.isPending} />}
    >
      <Problem error={act.error ?? error} />
      {worktree && isShared && (
        <p className="hint">
          This is the whole piece of work{asOf && `, as of task ${asOf}`}. Merge and Discard act on all of it, not only
          on this task's part.
        </p>
      )}
      {act.data?.results.map((result) => (
        <div key={result.task_id}>
          <p className="acted" role="status" data-state={result.state}>
            {describe(result)}
          </p>
          {result.hunks && (
            <pre className="output" tabIndex={0}>
              {result.hunks}
            </pre>
          )}
          {result.next && (
            <p className="hint">
              Next: <code>{result.next}</code>
            </p>
          )}
        </div>
      ))}
      {files.slice(0, MOST_FILES).map((file) => (
        <FileDiff
          key={`${file.path} ${file.lines.length > 0}`}
          {...file}
          startsOpen={files.length <= MOST_UNFOLDED}
          isDoubtful={maybe.some((other) => isSame(file.path, other))}
        />
      ))}
      <p className="hint">
        {files.length > MOST_FILES && `And ${plural(files.length - MOST_FILES, 'more file')}. `}
        {files.length === 0 && worktree && 'Its worktree has no changes. '}
        {isUncommitted && 'It worked in place, so this is all that is uncommitted in these files now. '}
        {!act.data && changes?.message}
      </p>
    </Section>
  );
}

interface WorktreeButtonsProps {
  act(action: 'merge' | 'discard'): void;
  busy: boolean;
  /** Several tasks of one piece of work have used the worktree. */
  isShared: boolean;
}

function WorktreeButtons({ act, busy, isShared }: WorktreeButtonsProps) {
  const [isConfirming, setConfirming] = useState(false);
  const discard = () => {
    setConfirming(false);
    act('discard');
  };
  return (
    <>
      <button type="button" disabled={busy} onClick={() => setConfirming(true)}>
        <Trash2 /> Discard
      </button>
      <button type="button" className="primary" disabled={busy} onClick={() => act('merge')}>
        <GitMerge /> Merge
      </button>
      <Dialog title="Discard this work?" open={isConfirming} onClose={() => setConfirming(false)}>
        <p>
          {isShared
            ? 'The worktree and branch are deleted, with the changes of the first task and of every task that resumed it.'
            : "The task's worktree and branch are deleted, with all their changes."}{' '}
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

function describe({ state, files, branch, message = '' }: WorktreeResult): string {
  const words: Partial<Record<typeof state, string>> = {
    merged: `Merged ${plural(files.length, 'file')} into your checkout${branch ? `, on ${branch}` : ''}.`,
    conflict: `Nothing was merged, because these conflict with your checkout: ${files.join(', ')}.`,
    failed: 'That failed:',
    discarded: 'The worktree was discarded.',
    unchanged: 'There was nothing to merge.',
  };
  return `${words[state] ?? 'Nothing was done:'} ${message}`;
}

const LINES_AT_ONCE = 500;
const MARKS = { added: '+', removed: '−', same: ' ', note: ' ' };

/** One file's diff. Control characters are spelled out, because a reviewer must see any that are hidden in code. */
function FileDiff({ path, lines, startsOpen, isDoubtful }: FilePatch & Record<'startsOpen' | 'isDoubtful', boolean>) {
  const [isOpen, setOpen] = useState(startsOpen);
  const count = (kind: PatchLine['kind']) => lines.filter((line) => line.kind === kind).length;
  const name = (
    <>
      <code>{spellOutControls(path)}</code>
      {isDoubtful && <span className="hint">may be another task's</span>}
    </>
  );
  if (lines.length === 0) return <div className="file file-head">{name}</div>;
  return (
    <details className="file" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="file-head">
        {name}
        <span className="added">+{count('added')}</span>
        <span className="removed">−{count('removed')}</span>
      </summary>
      {isOpen && <Lines lines={lines} />}
    </details>
  );
}

const Lines = memo(({ lines }: { lines: PatchLine[] }) => {
  const [shown, setShown] = useState(LINES_AT_ONCE);
  return (
    <div className="diff">
      {lines.slice(0, shown).map(({ kind, number, text }, index) => (
        <div key={index} data-kind={kind}>
          <span>{number}</span>
          <span>{MARKS[kind]}</span>
          <span>{spellOutControls(text)}</span>
        </div>
      ))}
      {lines.length > shown && (
        <button type="button" className="bare" onClick={() => setShown(shown * 4)}>
          Show more of the other {plural(lines.length - shown, 'line')}
        </button>
      )}
    </div>
  );
});
