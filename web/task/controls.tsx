import { CircleStop, RotateCw } from 'lucide-react';
import { type SubmitEvent, useState } from 'react';
import type { InboxItem } from '../../src/core/inbox.ts';
import { isLive } from '../../src/core/outcome.ts';
import { formatDuration } from '../../src/core/text.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { post, resume, taskPath } from '../api/client.ts';
import { useAction } from '../api/queries.ts';
import { submitOnControlEnter } from '../parts/dialog.tsx';
import { Field, requestOf } from '../parts/form.tsx';
import { PlainText } from '../parts/markdown.tsx';
import { Problem } from '../parts/notices.tsx';

export function StopButton({ id }: { id: string }) {
  const stop = useAction(() => post(taskPath(id, 'stop')));
  const isStopping = stop.isPending || stop.isSuccess;
  return (
    <>
      <Problem error={stop.error} />
      <button type="button" disabled={isStopping} onClick={() => stop.mutate(undefined)}>
        <CircleStop /> {isStopping ? 'Stopping' : 'Stop'}
      </button>
    </>
  );
}

/** Resumes all that did not complete. It is not offered while a question waits, which would go without an answer. */
export function ResumeBatchButton({ id, waiting }: { id: string; waiting: InboxItem[] }) {
  const again = useAction(() => resume(id));
  const kinds = new Set(waiting.map(({ kind }) => kind));
  if (!kinds.has('failed') || kinds.has('question')) return null;
  return (
    <>
      <button
        type="button"
        title="Resume every task of the batch that did not complete"
        disabled={again.isPending}
        onClick={() => again.mutate(undefined)}
      >
        <RotateCw /> Resume the rest
      </button>
      <Problem error={again.error} />
    </>
  );
}

interface ComposerProps {
  task: TaskDetail;
  onResumed(id: string): void;
}

/** Steers a live task, or resumes an ended one. What was typed stays if the task ends meanwhile. */
export function Composer({ task, onResumed }: ComposerProps) {
  const [text, setText] = useState('');
  const { task_id, status, exit_reason, pending_steers } = task;
  const steers = isLive(status);
  const send = useAction(async (limits: object) => {
    if (steers) await post(taskPath(task_id, 'steer'), { text });
    else onResumed(await resume(task_id, { ...limits, ...(text && { message: text }) }));
    setText('');
  });

  const canResume = task.can.resume || task.started_at === null;
  const canSend = steers ? task.can.steer : canResume;
  if (!canSend && steers) return <p className="composer hint">{task.agent} cannot be steered while it works.</p>;
  if (!canSend) return <StartOver task={task} onResumed={onResumed} />;

  function onSubmit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (!send.isPending) send.mutate(requestOf(event.currentTarget));
  }

  const resumePrompt = status === 'blocked' ? 'Answer it' : 'Tell it how to go on';
  const prompt = steers ? 'Redirect it while it works' : resumePrompt;
  return (
    <form className="composer" onSubmit={onSubmit} onKeyDown={submitOnControlEnter}>
      <div className="pending" role="status">
        {pending_steers.map((steer, index) => (
          <div key={index} className="steer">
            <b>Pending steer</b> <span className="hint">The agent gets it after its current step.</span>
            <PlainText text={steer} />
          </div>
        ))}
      </div>
      <Problem error={send.error} />
      <textarea
        aria-label={prompt}
        placeholder={prompt}
        rows={1}
        required={steers || status === 'completed' || exit_reason === 'needs_input'}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <button type="submit" className={steers || status === 'completed' ? '' : 'primary'} disabled={send.isPending}>
        {steers ? 'Steer' : 'Resume'}
      </button>
      {!steers && <Limits key={task_id} task={task} />}
    </form>
  );
}

/** An agent that keeps no conversation starts over if a resume names it. An ask does so through its batch. */
function StartOver({ task, onResumed }: ComposerProps) {
  const { task_id, batch_id, kind, agent, status } = task;
  const restart = useAction(async (limits: object) => {
    if (kind === 'ask') onResumed(await resume(batch_id, limits));
    else onResumed(await resume(task_id, { ...limits, agent }));
  });
  function onSubmit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    restart.mutate(requestOf(event.currentTarget));
  }
  return (
    <form className="composer" onSubmit={onSubmit}>
      <p className="hint">{agent} keeps no conversation, so this cannot be resumed.</p>
      <Problem error={restart.error} />
      {status !== 'completed' && (
        <>
          <button type="submit" disabled={restart.isPending}>
            <RotateCw /> Start over
          </button>
          <Limits key={task_id} task={task} />
        </>
      )}
    </form>
  );
}

/**
 * The limits of a resume. If the task ended at one, the fields are in sight and that limit is doubled. One request
 * to the model can pass a budget by far, so what was spent is doubled if that is more.
 */
function Limits({ task }: { task: TaskDetail }) {
  const { ceiling_seconds, max_iterations, max_tokens, max_cost_usd } = task.limits;
  const { input = 0, output = 0 } = task.tokens ?? {};
  const dollars = Number(task.cost_usd?.toFixed(2) ?? 0);
  const fields = [
    { name: 'ceiling', label: 'Time', now: ceiling_seconds, endsAs: 'ceiling_active' },
    { name: 'max_iterations', label: 'Turns', now: max_iterations, endsAs: 'max_iterations' },
    { name: 'max_tokens', label: 'Tokens', now: max_tokens, spent: input + output, endsAs: 'budget' },
    { name: 'max_cost_usd', label: 'Dollars', now: max_cost_usd, spent: dollars, endsAs: 'budget' },
  ];
  return (
    <details className="limits" open={fields.some(({ endsAs }) => endsAs === task.exit_reason)}>
      <summary>Limits</summary>
      <div className="fields">
        {fields.map(({ name, label, now, spent = 0, endsAs }) => {
          const isTime = name === 'ceiling';
          const show = (value: number) => (isTime ? formatDuration(value * 1000) : String(value));
          return (
            <Field key={name} label={now === null ? label : `${label}, was ${show(now)}`}>
              <input
                name={name}
                {...(!isTime && { type: 'number', min: 0, step: 'any' })}
                placeholder={now === null ? 'No limit' : 'As before'}
                defaultValue={now !== null && endsAs === task.exit_reason ? show(2 * Math.max(now, spent)) : ''}
              />
            </Field>
          );
        })}
      </div>
    </details>
  );
}
