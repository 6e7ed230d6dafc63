import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { whyOutdated } from '../../src/core/attach.ts';
import { type CheckResult, evidenceCountsText } from '../../src/core/checks/evidence.ts';
import { isLive, type Outcome } from '../../src/core/outcome.ts';
import { formatWholeSeconds } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import { costText, dateTimeText, headlineOf, runningTime, tokenText, WHY_ENDED } from '../model/format.ts';
import { Markdown, Output, PlainText } from '../parts/markdown.tsx';
import { Message } from '../parts/notices.tsx';
import { EvidenceLabel, StateIcon } from '../parts/task-labels.tsx';

export function Section({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="section" aria-label={title}>
      <div className="section-head">
        <h2>{title}</h2>
        {aside}
      </div>
      {children}
    </section>
  );
}

/** The task's goal and context. The goal is left out if the headline already shows all of it. */
export function Brief({ task }: { task: TaskDetail }) {
  const { kind, goal, context } = task;
  const parts = { [kind === 'ask' ? 'Message' : 'Goal']: goal !== headlineOf(task) && goal, Context: context };
  return Object.entries(parts).map(
    ([title, text]) =>
      text && (
        <Section key={title} title={title}>
          <div className="brief" tabIndex={0}>
            <PlainText text={text} />
          </div>
        </Section>
      ),
  );
}

/** The agent's last text. It is called a report only if it is a final answer. */
export function Report({ task: { status, outcome } }: { task: TaskDetail }) {
  if (isLive(status) || !outcome.summary) return null;
  return (
    <Section title={status === 'completed' ? 'Report' : 'Last words'}>
      {outcome.output === undefined ? (
        <Markdown text={outcome.summary} />
      ) : (
        <Output text={JSON.stringify(outcome.output, null, 2)} />
      )}
    </Section>
  );
}

export function Notes({ outcome: { warnings, denied, missed_steer } }: { outcome: Outcome }) {
  const notes = [
    ...warnings,
    ...denied.map((action) => `Denied: ${action}`),
    ...(missed_steer ? [`It never saw this steer: ${missed_steer}`] : []),
  ];
  if (notes.length === 0) return null;
  return (
    <Section title="Warnings">
      <ul className="notes">
        {notes.map((note) => (
          <li key={note}>
            <Message text={note} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Tries({ outcome: { tries } }: { outcome: Outcome }) {
  if (!tries) return null;
  return (
    <Section title="Tries">
      <ol className="tries">
        {tries.map((each, index) => (
          <li key={index}>
            <strong>{each.agent}</strong> {each.status} <EvidenceLabel task={each} />
            {each.status !== 'completed' && <p>{each.error ?? WHY_ENDED[each.exit_reason]}</p>}
          </li>
        ))}
      </ol>
    </Section>
  );
}

export function Check({ outcome: { verify, verify_hidden, outdated_evidence } }: { outcome: Outcome }) {
  return Object.entries({ Check: verify, 'Hidden check': verify_hidden }).map(
    ([title, check]) =>
      check && (
        <Section key={title} title={title}>
          {outdated_evidence && (
            <p className="caution">This no longer counts, because {whyOutdated(outdated_evidence)}.</p>
          )}
          <CheckRun check={check} />
        </Section>
      ),
  );
}

function CheckRun({ check: { passed, command, output, changed_checks } }: { check: CheckResult }) {
  const state = passed ? 'completed' : 'failed';
  return (
    <>
      <p className="check-result">
        <StateIcon state={state} />
        <span className="display-state" data-display-state={state}>
          {passed ? 'Passed' : 'Failed'}
        </span>
        <code>{command}</code>
      </p>
      {changed_checks && <p className="caution">Only with what the task did to {changed_checks.join(', ')}</p>}
      {output.trim() && <Output text={output} />}
    </>
  );
}

/** `batchId` is the batch in which the piece of work began. */
export function Facts({ task, batchId }: { task: TaskDetail; batchId: string }) {
  const now = Date.now();
  const { outcome, created_at, started_at, ended_at } = task;
  const { tokens, cost_usd, api_calls, tool_calls } = outcome;
  const facts: [name: string, value: ReactNode][] = [
    ['Agent', task.address ?? task.agent],
    ['Model', outcome.model],
    ['Worker', outcome.worker],
    ['Started there', outcome.worker && countsOf(outcome.descendants)],
    ['Its subtasks', evidenceCountsText(outcome.descendants?.evidence)],
    ['Access', task.access],
    ['Project', task.project],
    ['Submitted', dateTimeText(created_at)],
    ['Queued for', formatWholeSeconds((started_at ?? ended_at ?? now) - created_at)],
    ['Ran for', started_at && runningTime(task, now)],
    ['Calls', api_calls !== null && `${api_calls} to the model, ${tool_calls ?? 0} to tools`],
    ['Own tokens', tokens && `${tokenText(tokens.input)} in, ${tokenText(tokens.output)} out`],
    ['Own cost', cost_usd !== null && costText({ cost: cost_usd, partial: false })],
    ['Task', task.task_id],
    [
      'Batch',
      <Link key="batch" href={taskPath(batchId)}>
        {batchId}
      </Link>,
    ],
    ['Folder', !outcome.worker && task.cwd],
    ['Worktree', outcome.worktree?.path],
    ['Branch', outcome.worktree?.branch],
  ];
  return (
    <Section title="Details">
      <dl className="facts">
        {facts
          .filter(([, value]) => value)
          .map(([name, value]) => (
            <div key={name} data-fact={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ))}
      </dl>
    </Section>
  );
}

function countsOf(descendants: Outcome['descendants']): string {
  return Object.entries(descendants?.counts ?? {})
    .map(([status, count]) => `${count} ${status}`)
    .join(', ');
}
