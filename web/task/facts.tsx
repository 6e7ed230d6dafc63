import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { Outcome } from '../../src/core/outcome.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { taskPath } from '../api/client.ts';
import { costText, moment, runningTime, span, tokenText } from '../model/words.ts';
import { Section } from './sections.tsx';

export function Facts({ task, now }: { task: TaskDetail; now: number }) {
  const { outcome, created_at, started_at, ended_at } = task;
  const { tokens, cost_usd, api_calls, tool_calls } = outcome;
  const facts: [name: string, value: ReactNode][] = [
    ['Agent', task.address ?? task.agent],
    ['Model', outcome.model],
    ['Worker', outcome.worker],
    ['Started there', outcome.worker && countsOf(outcome.descendants)],
    ['Access', task.access],
    ['Project', task.project],
    ['Submitted', moment(created_at)],
    ['Queued for', span((started_at ?? ended_at ?? now) - created_at)],
    ['Ran for', started_at && runningTime(task, now)],
    ['Calls', api_calls !== null && `${api_calls} to the model, ${tool_calls ?? 0} to tools`],
    ['Own tokens', tokens && `${tokenText(tokens.input)} in, ${tokenText(tokens.output)} out`],
    ['Own cost', cost_usd !== null && costText({ cost: cost_usd, partial: false })],
    ['Task', task.task_id],
    [
      'Batch',
      <Link key="batch" href={taskPath(task.batch_id)}>
        {task.batch_id}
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
