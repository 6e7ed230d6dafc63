import { GitMerge, Trash2 } from 'lucide-react';
import { useMemo, useState } from 'react';
import { isLive } from '../../src/core/outcome.ts';
import { plural } from '../../src/core/text.ts';
import type { TaskDetail, WorktreeResult } from '../../src/core/views.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction, useChanges } from '../api/queries.ts';
import { readPatch } from '../model/patch.ts';
import { Dialog } from '../parts/dialog.tsx';
import { Problem } from '../parts/notices.tsx';
import { FileDiff } from './file-diff.tsx';
import { Section } from './sections.tsx';

const MOST_FILES = 300;
const MOST_UNFOLDED = 8;

/** The files that the task was measured to modify, with their diff and what can be done with its worktree. */
export function Files({ task }: { task: TaskDetail }) {
  const { files_modified, files_maybe_modified: maybe = [], worktree } = task.outcome;
  const { data: changes, error } = useChanges(task);
  const patches = useMemo(() => readPatch(changes?.diff ?? ''), [changes]);
  const act = useAction((action: string) => post<{ results: WorktreeResult[] }>(taskPath(task.task_id, action)));

  // A patch names a file from the top of the checkout, and the measure from the task's folder.
  const isSame = (path: string, file: string) => `/${path}`.endsWith(`/${file.replace(/^(\.\.\/)+/, '')}`);
  const undiffed = [...files_modified, ...maybe].filter((file) => !patches.some(({ path }) => isSame(path, file)));
  const files = [...patches, ...undiffed.map((path) => ({ path, lines: [] }))];
  if (files.length === 0 && !worktree && !act.data) return null;

  const canAct = worktree && !isLive(task.status);
  const isUncommitted = changes?.source === 'folder' && patches.length > 0;
  return (
    <Section title="Files" aside={canAct && <WorktreeButtons act={act.mutate} busy={act.isPending} />}>
      <Problem error={act.error ?? error} />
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

function WorktreeButtons({ act, busy }: { act(action: 'merge' | 'discard'): void; busy: boolean }) {
  const [asks, setAsks] = useState(false);
  const discard = () => {
    setAsks(false);
    act('discard');
  };
  return (
    <>
      <button type="button" disabled={busy} onClick={() => setAsks(true)}>
        <Trash2 /> Discard
      </button>
      <button type="button" className="primary" disabled={busy} onClick={() => act('merge')}>
        <GitMerge /> Merge
      </button>
      <Dialog title="Discard this work?" open={asks} onClose={() => setAsks(false)}>
        <p>The task's worktree and branch are deleted, with all their changes. This cannot be undone.</p>
        <div className="dialog-foot">
          <button type="button" onClick={() => setAsks(false)}>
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
