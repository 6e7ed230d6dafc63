import { memo, useMemo, useState } from 'react';
import { Link } from 'wouter';
import { spellOutControls } from '../../src/core/safe-text.ts';
import { plural, shortId } from '../../src/core/text.ts';
import { taskPath } from '../api/client.ts';
import { type Changes, useDetail } from '../api/queries.ts';
import { headlineOf } from '../model/format.ts';
import { type FilePatch, type PatchLine, readPatch } from '../model/patch.ts';
import { Message } from '../parts/notices.tsx';
import { EvidenceLabel, StateLabel } from '../parts/task-labels.tsx';

const FILES_AT_ONCE = 300;
const MOST_UNFOLDED = 8;
const LINES_AT_ONCE = 500;
const MARKS = { added: '+', removed: '−', same: ' ', note: ' ' };

/** The files that errand measured as modified, by their paths from the task's folder. */
interface Measured {
  modified?: string[];
  /** Those that another task may have changed. */
  maybe?: string[];
}

/** All that a merge would bring: the work's own changes, those that it inherited, and those of its subagents. */
export function Diff({ changes, ...measured }: { changes: Changes } & Measured) {
  const subagents = changes.descendants.filter(({ state }) => state === 'changed' || state === 'failed');
  const isShown = (id: string) => [changes, ...subagents].some(({ task_id }) => task_id === id);
  const inherited = [changes, ...changes.descendants].flatMap((part) => part.inherited ?? []);
  const inheritedOnce = new Map(inherited.map((part) => [part.task_id, part]));
  return (
    <>
      <FileList patch={changes.diff} {...measured} />
      {[...inheritedOnce.values()]
        .filter(({ task_id }) => !isShown(task_id))
        .map((part) => (
          <OtherWork key={part.task_id} relation="Inherited from" {...part} />
        ))}
      {subagents.map((part) => (
        <OtherWork key={part.task_id} relation="By its subagent" {...part} />
      ))}
    </>
  );
}

function OtherWork(part: { relation: string; task_id: string; diff?: string; message?: string }) {
  const { data: task } = useDetail(part.task_id, { once: true });
  return (
    <>
      <h3 className="other-work">
        {part.relation} <Link href={taskPath(part.task_id)}>{task ? headlineOf(task) : shortId(part.task_id)}</Link>
        {task && task.status !== 'completed' && (
          <StateLabel state={task.status === 'running' ? 'working' : task.status} />
        )}
        {task && <EvidenceLabel task={task} />}
      </h3>
      <FileList patch={part.diff ?? ''} />
      {part.message && (
        <p className="hint">
          <Message text={part.message} />
        </p>
      )}
    </>
  );
}

const NONE: string[] = [];

function FileList({ patch, modified = NONE, maybe = NONE }: { patch: string } & Measured) {
  const [shown, setShown] = useState(FILES_AT_ONCE);
  const [filter, setFilter] = useState('');
  const patches = useMemo(() => readPatch(patch), [patch]);
  // A patch's paths start at the top of the checkout, while the measured ones start at the task's folder.
  const diffed = useMemo(
    () => new Set(patches.flatMap(({ path, from = path }) => [path, from].flatMap(endsOf))),
    [patches],
  );
  const doubtful = new Set(maybe.map(withoutParents));
  const undiffed = [...new Set([...modified, ...maybe])].filter((file) => !diffed.has(withoutParents(file)));
  const files: FilePatch[] = [...patches, ...undiffed.map((path) => ({ path, lines: [] }))];
  const matching = files.filter(({ path }) => path.toLowerCase().includes(filter.toLowerCase()));
  return (
    <>
      {(files.length > MOST_UNFOLDED || filter) && (
        <input
          aria-label="Find a file"
          placeholder={`Find among ${plural(files.length, 'file')}`}
          value={filter}
          onChange={({ target }) => setFilter(target.value)}
        />
      )}
      {matching.slice(0, shown).map((file) => (
        <FileDiff
          key={`${file.change} ${file.path}`}
          {...file}
          startsOpen={files.length <= MOST_UNFOLDED}
          isDoubtful={endsOf(file.path).some((end) => doubtful.has(end))}
        />
      ))}
      {matching.length > shown && (
        <button type="button" onClick={() => setShown(shown * 4)}>
          Show more of the other {plural(matching.length - shown, 'file')}
        </button>
      )}
    </>
  );
}

/** For `a/b/c`: `a/b/c`, `b/c` and `c`. */
function endsOf(path: string): string[] {
  return path.split('/').map((_, index, parts) => parts.slice(index).join('/'));
}

function withoutParents(path: string): string {
  return path.replace(/^(\.\.\/)+/, '');
}

/** One file's diff. Control characters are spelled out, because a reviewer must see any that are hidden in code. */
function FileDiff(file: FilePatch & Record<'startsOpen' | 'isDoubtful', boolean>) {
  const { path, from, change, lines } = file;
  const [isOpen, setOpen] = useState(file.startsOpen);
  const count = (kind: PatchLine['kind']) => lines.filter((line) => line.kind === kind).length;
  const name = (
    <>
      <code>{spellOutControls(from ? `${from} → ${path}` : path)}</code>
      {file.isDoubtful && <span className="hint">may be another task's</span>}
      {change && (
        <span className="change" data-change={change}>
          {change}
        </span>
      )}
    </>
  );
  if (lines.length === 0) return <div className="file file-head">{name}</div>;
  return (
    <details className="file" open={isOpen} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary className="file-head">
        {name}
        <LineCounts added={count('added')} deleted={count('removed')} />
      </summary>
      {isOpen && <Lines lines={lines} />}
    </details>
  );
}

export function LineCounts({ added, deleted }: { added: number; deleted: number }) {
  return (
    <span className="line-counts">
      <span className="added">+{added}</span> <span className="removed">−{deleted}</span>
    </span>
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
