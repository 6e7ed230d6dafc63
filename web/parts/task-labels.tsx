// The small labels that stand for a task in every view: its state, its title and its agent.

import {
  ArrowRight,
  Circle,
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleEllipsis,
  CircleQuestionMark,
  CircleStop,
  CircleX,
  ClockAlert,
  FlaskConical,
  type LucideIcon,
  Server,
  ShieldQuestionMark,
  TimerOff,
  TriangleAlert,
} from 'lucide-react';
import { Link } from 'wouter';
import { EVIDENCE_WORDS, type Evidence } from '../../src/core/checks/evidence.ts';
import type { InboxKind } from '../../src/core/inbox.ts';
import type { TaskSummary } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import type { DisplayState } from '../model/display-state.ts';
import { capitalized } from '../model/format.ts';

type State = DisplayState | 'idle';

/** Each state has a shape of its own, so that nobody needs to tell states apart by colour alone. */
const ICONS: Record<State, LucideIcon> = {
  idle: Circle,
  queued: CircleDashed,
  'needs approval': ShieldQuestionMark,
  working: CircleDot,
  waiting: CircleEllipsis,
  quiet: ClockAlert,
  stuck: TriangleAlert,
  completed: CircleCheck,
  blocked: CircleQuestionMark,
  timeout: TimerOff,
  interrupted: CircleStop,
  failed: CircleX,
};

export function StateIcon({ state }: { state: State }) {
  const Icon = ICONS[state];
  return <Icon className="display-state" data-display-state={state} />;
}

export function StateLabel({ state }: { state: State }) {
  return (
    <span className="display-state" data-display-state={state}>
      {capitalized(state)}
    </span>
  );
}

const KIND_ICONS: Record<InboxKind, [icon: LucideIcon, colourOf: State]> = {
  approval: [ShieldQuestionMark, 'blocked'],
  question: [CircleQuestionMark, 'blocked'],
  failed: [CircleX, 'failed'],
  conflict: [TriangleAlert, 'quiet'],
  changed_checks: [FlaskConical, 'quiet'],
  unmerged: [CircleCheck, 'completed'],
};

export function KindIcon({ kind }: { kind: InboxKind }) {
  const [Icon, state] = KIND_ICONS[kind];
  return <Icon className="display-state" data-display-state={state} />;
}

const EVIDENCE_MEANING: Record<Evidence, string> = {
  unchecked: "No check ran. errand has only the agent's word",
  failed: 'The check ran and failed',
  passed: 'The check passes. It passed before the task too, or that is not known',
  fixed: 'The check failed before the task and passes now, also with the tests as they were',
  changed_checks: 'The check passes only with what the task did to tests, fixtures or test settings',
};

/** What an ended task's outcome rests on. It stands beside the task's state. */
export function EvidenceLabel({ task: { evidence } }: { task: Pick<TaskSummary, 'evidence'> }) {
  if (!evidence) return null;
  return (
    <span className="evidence" data-evidence={evidence} title={EVIDENCE_MEANING[evidence]}>
      {EVIDENCE_WORDS[evidence]}
    </span>
  );
}

/** How the piece of work stands now, for a task that has been resumed. */
export function LatestLabel({ task: { latest } }: { task: TaskSummary }) {
  if (!latest) return null;
  const state = latest.status === 'running' ? 'working' : latest.status;
  return (
    <span className="latest">
      resumed, now <StateLabel state={state} />
    </span>
  );
}

/** The link to a task's own page. The style sheet stretches the link over the task's whole row. */
export function TaskTitle({ task }: { task: TaskSummary }) {
  return (
    <Link className="row-link" href={taskPath(task.task_id)} title={task.goal}>
      {task.name && <code>{task.name} </code>}
      {task.goal}
    </Link>
  );
}

/** Names a task's agent, and its worker if the task is remote. For an ask, also names the project that asked. */
export function AgentLabel({ task, parent }: { task: TaskSummary; parent?: TaskSummary }) {
  const { address, project, agent, worker } = task;
  return (
    <span className="agent-label" data-kind={task.kind} data-remote={worker !== undefined}>
      {address && (parent?.project ?? 'ask')}
      {address && <ArrowRight aria-label="asks" />}
      {address ?? (project ? `${project}/${agent}` : agent)}
      {worker && (
        <span className="worker">
          <Server aria-label="on" />
          {worker}
        </span>
      )}
    </span>
  );
}
