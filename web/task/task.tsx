import { Inbox } from 'lucide-react';
import { Link, useLocation } from 'wouter';
import { codeOf } from '../../src/core/errors.ts';
import { isLive } from '../../src/core/outcome.ts';
import { plural, shortId } from '../../src/core/text.ts';
import type { TaskDetail, TaskSummary } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import { type TaskSnapshot, useInbox, usePiece, useTree } from '../api/queries.ts';
import { TaskApprovals } from '../approvals/approvals.tsx';
import { LandItemsButton } from '../inbox/land-dialog.tsx';
import { axisOver } from '../model/axis.ts';
import { inboxPath } from '../model/inbox.ts';
import { buildTrees } from '../model/tree.ts';
import { Empty, Pending } from '../parts/notices.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { Files } from './changes.tsx';
import { Composer, ResumeBatchButton, StopButton } from './controls.tsx';
import { Head, Tasks } from './piece.tsx';
import { Brief, Check, Facts, Notes, Report, Tries } from './sections.tsx';
import { TakeOver } from './takeover.tsx';
import { Transcript } from './transcript.tsx';

/** The page of a batch, or of the piece of work that a task belongs to. `id` may be a prefix. */
export function Task({ id }: { id: string }) {
  const { data, error } = useTree(id);
  const roots = data?.tasks.filter(({ batch_id }) => batch_id === data.tasks[0]?.batch_id) ?? [];
  const [first] = roots;
  if (!data || !first) return <NoTask id={id} error={error} />;
  if (roots.length === 1) return <PieceOfWork id={first.task_id} />;
  return <Batch id={first.batch_id} roots={roots} tree={data} />;
}

function Batch({ id, roots, tree }: { id: string; roots: TaskSummary[]; tree: TaskSnapshot }) {
  const waiting = useInbox().data?.items.filter(({ batch_id }) => batch_id === id) ?? [];
  return (
    <main className="board">
      <div className="toolbar batch">
        <h1>
          Batch {shortId(id)} of {plural(roots.length, 'task')}
        </h1>
        {waiting.length > 0 && (
          <Link className="button" href={inboxPath({ in: id })}>
            <Inbox /> {waiting.length} in the inbox
          </Link>
        )}
        <ResumeBatchButton id={id} waiting={waiting} />
        <LandItemsButton items={waiting} />
        {roots.some(({ status }) => isLive(status)) && <StopButton id={id} />}
      </div>
      <TaskApprovals id={id} isLive={roots.some(({ status }) => isLive(status))} />
      <Tree {...tree} />
    </main>
  );
}

/** Shown while the task is loading, and if it cannot be loaded. */
function NoTask({ id, error }: { id: string; error: Error | null }) {
  return (
    <main className="board">
      <h1 className="unseen">Task</h1>
      {codeOf(error) === 'not_found' ? (
        <Empty title="There is no such task">
          <p>
            No task or batch has the id <code>{id}</code>. It may have been pruned.
          </p>
          <Link href="/history">Search the history</Link>
        </Empty>
      ) : (
        <Pending what="the task" error={error} />
      )}
    </main>
  );
}

/** The page is the same for every task of the piece. */
function PieceOfWork({ id }: { id: string }) {
  const [, navigate] = useLocation();
  const { piece, error } = usePiece(id);
  if (!piece) return <Pending what="the task" error={error} />;
  const { tasks, current, lastStarted } = piece;
  const onResumed = (newId: string) => navigate(taskPath(newId));
  return (
    <main className="task">
      <div className="task-body">
        <Head piece={piece} as="h1" onResumed={onResumed} />
        <TaskApprovals id={current.task_id} isLive={isLive(current.status)} />
        <TaskTree task={current} label="Timeline" />
        <Tasks piece={piece}>
          {(task) => task !== current && <TaskTree task={task} label={`Timeline of ${shortId(task.task_id)}`} />}
        </Tasks>
        <Brief task={current} />
        <Report task={current} />
        <Notes outcome={current.outcome} />
        <Tries outcome={current.outcome} />
        <Check outcome={lastStarted.outcome} />
        <Files piece={piece} />
        <TakeOver task={current} />
        <Facts task={current} batchId={(tasks[0] ?? current).batch_id} />
      </div>
      <section className="conversation" aria-label="Transcript">
        <Transcript tasks={tasks} />
        <Composer task={current} onResumed={onResumed} />
      </section>
    </main>
  );
}

function TaskTree({ task, label }: { task: TaskDetail; label: string }) {
  const { data } = useTree(task.task_id);
  return (
    <section className="task-tree" aria-label={label} data-alone={data?.tasks.length === 1}>
      {data && <Tree {...data} />}
    </section>
  );
}

function Tree({ tasks, now }: TaskSnapshot) {
  const axis = axisOver(tasks, tasks.some(({ status }) => isLive(status)) ? now : undefined);
  return <Timeline trees={buildTrees(tasks)} axis={axis} />;
}
