import { CircleStop } from 'lucide-react';
import { type SubmitEvent, useState } from 'react';
import { useLocation } from 'wouter';
import { isLive } from '../../src/core/outcome.ts';
import type { TaskDetail } from '../../src/core/views.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction } from '../api/queries.ts';
import { submitOnControlEnter } from '../parts/dialog.tsx';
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

/** Steers a live task, or resumes an ended one. What was typed stays if the task ends meanwhile. */
export function Composer({ task }: { task: TaskDetail }) {
  const [, navigate] = useLocation();
  const [text, setText] = useState('');
  const steers = isLive(task.status);
  const send = useAction(async () => {
    if (steers) await post(taskPath(task.task_id, 'steer'), { text });
    else {
      const { task_ids } = await post<{ task_ids: [string] }>(
        taskPath(task.task_id, 'resume'),
        text ? { message: text } : {},
      );
      navigate(taskPath(task_ids[0]));
    }
    setText('');
  });

  const canResume = task.can.resume || task.started_at === null;
  const canSend = steers ? task.can.steer : canResume;
  if (!canSend) {
    const limit = steers ? 'cannot be steered while it works' : 'keeps no conversation, so this cannot be resumed';
    return (
      <p className="composer hint">
        {task.agent} {limit}.
      </p>
    );
  }

  function onSubmit(event: SubmitEvent) {
    event.preventDefault();
    if (!send.isPending) send.mutate(undefined);
  }

  // A resume goes on from the latest task of the piece of work, which may not be this one.
  const { status } = task.outcome.latest ?? task;
  const resumePrompt = status === 'blocked' ? 'Answer it' : 'Tell it how to go on';
  const prompt = steers ? 'Redirect it while it works' : resumePrompt;
  return (
    <form className="composer" onSubmit={onSubmit} onKeyDown={submitOnControlEnter}>
      <Problem error={send.error} />
      <textarea
        aria-label={prompt}
        placeholder={prompt}
        rows={1}
        required={steers || status === 'completed' || isLive(status)}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <button type="submit" disabled={send.isPending}>
        {steers ? 'Steer' : 'Resume'}
      </button>
      <p className="hint" role="status">
        {steers && send.isSuccess && !text && 'Sent. It shows above once the agent has it.'}
      </p>
    </form>
  );
}
