import type { ReactNode } from 'react';
import { isLive, type Outcome } from '../../src/core/outcome.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { headlineOf } from '../model/words.ts';
import { Markdown, Output, PlainText } from '../parts/markdown.tsx';
import { Message } from '../parts/notices.tsx';
import { PulseIcon } from '../parts/pulse.tsx';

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

/** A goal that the headline gives whole is not repeated. */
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

/** Only a final answer is called a report. */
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

export function Check({ outcome: { verify } }: { outcome: Outcome }) {
  if (!verify) return null;
  const pulse = verify.passed ? 'completed' : 'failed';
  return (
    <Section title="Check">
      <p className="check-result">
        <PulseIcon pulse={pulse} />
        <span className="pulse" data-pulse={pulse}>
          {verify.passed ? 'Passed' : 'Failed'}
        </span>
        <code>{verify.command}</code>
      </p>
      {verify.output.trim() && <Output text={verify.output} />}
    </Section>
  );
}
