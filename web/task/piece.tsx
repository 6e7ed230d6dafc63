// The parts that show a piece of work as a whole, on its own page and in the inbox.

import { CornerLeftUp, GitBranch, TriangleAlert, Wrench } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import { causeOf, isLive } from '../../src/core/outcome.ts';
import { shortId } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { resume, taskPath } from '../api/client.ts';
import { type Piece, useAction, useDetail } from '../api/queries.ts';
import { LandButton } from '../inbox/land-dialog.tsx';
import { displayStateOf } from '../model/display-state.ts';
import { activityOf, dateTimeText, headlineOf, WHY_ENDED } from '../model/format.ts';
import { Command } from '../parts/command.tsx';
import { Markdown, Output } from '../parts/markdown.tsx';
import { Message, Problem } from '../parts/notices.tsx';
import { EvidenceLabel, StateIcon, StateLabel } from '../parts/task-labels.tsx';
import { StopButton } from './controls.tsx';
import { Section } from './sections.tsx';
import { TakenOver } from './takeover.tsx';

interface HeadProps {
  piece: Piece;
  /** The level of the headline. */
  as: 'h1' | 'h2';
  /** Buttons to stand beside the headline. */
  children?: ReactNode;
  onResumed(id: string): void;
}

/** The headline, how the piece stands, and what was last done with it. */
export function Head({ piece: { tasks, current }, as: Heading, children, onResumed }: HeadProps) {
  const { task_id, status, exit_reason } = current;
  const [{ parent_id, kind } = current] = tasks;
  const state = displayStateOf(current);
  const cause = causeOf(current);
  // The approval's card may show another of the task's calls, so no call is named above it.
  const activity = state === 'needs approval' ? 'One of its calls waits for you' : activityOf(current);
  return (
    <div className="task-head">
      {parent_id && <Parent id={parent_id} verb={kind === 'ask' ? 'Asked' : 'Delegated'} />}
      <div className="headline">
        <Heading>{headlineOf(current)}</Heading>
        {children}
        {isLive(status) && <StopButton key={task_id} id={task_id} />}
      </div>
      <div className="verdict" data-display-state={state}>
        <StateIcon state={state} />
        <p>
          <StateLabel state={state} /> <EvidenceLabel task={current} />{' '}
          {exit_reason ? WHY_ENDED[exit_reason] : activity}
          {exit_reason && exit_reason !== status && <code>{exit_reason}</code>}
        </p>
        {cause && (
          <p className="cause">
            <Message text={cause} />
          </p>
        )}
      </div>
      <TakenOver task={current} />
      <Handling task={current} onResumed={onResumed} />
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

/** Says where the work has landed, or why it was left out and what can be done about that. */
function Handling({ task: { task_id, handling }, onResumed }: { task: TaskDetail; onResumed(id: string): void }) {
  const sendBack = useAction(async (message: string) => onResumed(await resume(task_id, { message })));
  if (handling?.state === 'landed') {
    return (
      <p className="verdict" data-display-state="completed">
        <GitBranch className="display-state" />
        <span>
          Landed on <code>{handling.branch}</code>
        </span>
      </p>
    );
  }
  if (handling?.state !== 'left_out') return null;

  const { message = '', output, next, branch, request } = handling;
  return (
    <section className="verdict left-out" aria-label="Left out" data-display-state="quiet">
      <TriangleAlert className="display-state" />
      <div className="headline">
        <p>
          <span className="display-state">Left out</span> <Message text={message} />
        </p>
        {branch && (
          <LandButton ids={[task_id]} isNamed resolve>
            Resolve
          </LandButton>
        )}
        {request && (
          <button
            type="button"
            className="primary"
            disabled={sendBack.isPending}
            onClick={() => sendBack.mutate(request)}
          >
            <Wrench /> Resolve
          </button>
        )}
      </div>
      <Problem error={sendBack.error} />
      {output && <Output text={output} />}
      {next && !branch && !request && <Command text={next} />}
    </section>
  );
}

/** The tasks of a piece that has been resumed, oldest first. Each unfolds to what it said. */
export function Tasks({ piece: { tasks }, children }: { piece: Piece; children?(task: TaskDetail): ReactNode }) {
  if (tasks.length === 1) return null;
  return (
    <Section title="Tasks">
      <ol className="piece-tasks">
        {tasks.map((task) => (
          <TaskOfPiece key={task.task_id} task={task}>
            {children?.(task)}
          </TaskOfPiece>
        ))}
      </ol>
    </Section>
  );
}

function TaskOfPiece({ task, children }: { task: TaskDetail; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  const state = displayStateOf(task);
  return (
    <li>
      <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <StateIcon state={state} />
          <StateLabel state={state} />
          <EvidenceLabel task={task} />
          <span className="activity">
            <Message text={activityOf(task)} />
          </span>
          <span className="figure wide-only">{dateTimeText(task.created_at)}</span>
          <code className="figure">{shortId(task.task_id)}</code>
        </summary>
        {isOpen && (
          <div>
            <Markdown text={task.outcome.summary || 'It has said nothing.'} />
            {children}
          </div>
        )}
      </details>
    </li>
  );
}
