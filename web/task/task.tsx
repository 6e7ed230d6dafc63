import { CornerDownRight, CornerLeftUp } from 'lucide-react';
import { Link } from 'wouter';
import { codeOf } from '../../src/core/errors.ts';
import { isLive } from '../../src/core/outcome.ts';
import { plural, shortId } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import { type TaskSnapshot, useDetail, useTree } from '../api/queries.ts';
import { axisOver } from '../model/axis.ts';
import { displayStateOf } from '../model/display-state.ts';
import { activityOf, headlineOf, WHY_ENDED } from '../model/format.ts';
import { buildTrees } from '../model/tree.ts';
import { Empty, Message, Pending } from '../parts/notices.tsx';
import { StateIcon, StateLabel } from '../parts/task-labels.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { Changes } from './changes.tsx';
import { Composer, StopButton } from './controls.tsx';
import { Brief, Facts, Notes, Report } from './sections.tsx';
import { Transcript } from './transcript.tsx';

/** The page of a task or a batch. `id` may be a prefix. */
export function Task({ id }: { id: string }) {
  const { data, error } = useTree(id);
  const roots = data?.tasks.filter(({ batch_id }) => batch_id === data.tasks[0]?.batch_id) ?? [];
  const [first] = roots;
  if (!data || !first) return <NoTask id={id} error={error} />;
  if (roots.length === 1) return <OneTask id={first.task_id} tree={data} />;
  return (
    <main className="board">
      <div className="toolbar batch">
        <h1>
          Batch {shortId(first.batch_id)} of {plural(roots.length, 'task')}
        </h1>
        {roots.some(({ status }) => isLive(status)) && <StopButton id={first.batch_id} />}
      </div>
      <Tree {...data} />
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

function OneTask({ id, tree }: { id: string; tree: TaskSnapshot }) {
  const { data: task, error } = useDetail(id);
  if (!task) return <Pending what="the task" error={error} />;
  return (
    <main className="task">
      <div className="task-body">
        <Head task={task} />
        <section className="task-tree" aria-label="Timeline" data-alone={tree.tasks.length === 1}>
          <Tree {...tree} />
        </section>
        <Brief task={task} />
        <Report task={task} />
        <Notes outcome={task.outcome} />
        <Changes task={task} />
        <Facts task={task} now={tree.now} />
      </div>
      <section className="conversation" aria-label="Transcript">
        <Transcript id={id} isLive={isLive(task.status)} />
        <Composer task={task} />
      </section>
    </main>
  );
}

function Head({ task }: { task: TaskDetail }) {
  const { task_id, parent_id, status, exit_reason, error } = task;
  const { continues, latest } = task.outcome;
  const state = displayStateOf(task);
  return (
    <div className="task-head">
      {parent_id && <Parent id={parent_id} verb={task.kind === 'ask' ? 'Asked' : 'Delegated'} />}
      {continues && (
        <Link className="parent" href={taskPath(continues)}>
          <CornerLeftUp /> Continues task {shortId(continues)}
        </Link>
      )}
      <div className="headline">
        <h1>{headlineOf(task)}</h1>
        {isLive(status) && <StopButton id={task_id} />}
      </div>
      <div className="verdict" data-display-state={state}>
        <StateIcon state={state} />
        <p>
          <StateLabel state={state} /> {exit_reason ? WHY_ENDED[exit_reason] : activityOf(task)}
          {exit_reason && exit_reason !== status && <code>{exit_reason}</code>}
        </p>
        {error && (
          <p className="cause">
            <Message text={error} />
          </p>
        )}
      </div>
      {latest && (
        <Link className="parent" href={taskPath(latest.task_id)}>
          <CornerDownRight /> Resumed since. The latest task is {shortId(latest.task_id)}: {latest.status}
        </Link>
      )}
    </div>
  );
}

function Parent({ id, verb }: { id: string; verb: string }) {
  const { data } = useDetail(id, { once: true });
  return (
    <Link className="parent" href={taskPath(id)}>
      <CornerLeftUp />
      <span className="activity">
        {verb} by {data ? `“${headlineOf(data)}”` : shortId(id)}
      </span>
    </Link>
  );
}

function Tree({ tasks, now }: TaskSnapshot) {
  const axis = axisOver(tasks, tasks.some(({ status }) => isLive(status)) ? now : undefined);
  return <Timeline trees={buildTrees(tasks)} axis={axis} />;
}
