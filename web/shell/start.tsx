import { type SubmitEvent, useState } from 'react';
import { useLocation } from 'wouter';
import type { Receipt } from '../../src/core/delegation.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction } from '../api/queries.ts';
import { Dialog, submitOnControlEnter } from '../parts/dialog.tsx';
import { Problem } from '../parts/notices.tsx';
import { Addressee, Field, Limits, Placement } from './start-fields.tsx';

/** What the form opens with. */
export interface Start {
  address?: string;
}

const KINDS = {
  task: { label: 'Task', path: '/tasks', about: 'One subagent does it, and reports.' },
  lead: { label: 'Lead', path: '/runs', about: 'A lead agent splits it among subagents.' },
  ask: { label: 'Ask', path: '/asks', about: "A project's agent answers, in its lasting conversation." },
};

type Kind = keyof typeof KINDS;

export function StartDialog({ start, onClose }: { start: Start | undefined; onClose(): void }) {
  const [, navigate] = useLocation();
  const [kind, setKind] = useState<Kind>('task');
  const [opened, setOpened] = useState(start);
  if (start && start !== opened) {
    setOpened(start);
    if (start.address) setKind('ask');
  }
  const submit = useAction((request: object) => post<Receipt>(KINDS[kind].path, request));

  function onSubmit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (submit.isPending) return;
    const form = event.currentTarget;
    submit.mutate(requestOf(form), {
      onSuccess({ batch_id, task_ids: [id = batch_id] }) {
        for (const text of form.querySelectorAll('textarea')) text.value = '';
        onClose();
        navigate(taskPath(id));
      },
    });
  }

  const isAsk = kind === 'ask';
  return (
    <Dialog title="New task" open={start !== undefined} onClose={onClose}>
      {opened && (
        <form className="start" onSubmit={onSubmit} onKeyDown={submitOnControlEnter}>
          <div className="kinds">
            <fieldset className="segments" aria-label="Kind">
              {Object.entries(KINDS).map(([name, { label }]) => (
                <button key={name} type="button" aria-pressed={name === kind} onClick={() => setKind(name as Kind)}>
                  {label}
                </button>
              ))}
            </fieldset>
            <span className="hint">{KINDS[kind].about}</span>
          </div>
          {isAsk && <Addressee key={opened.address} address={opened.address} />}
          <Field label={isAsk ? 'Message' : 'Goal'}>
            <textarea name={isAsk ? 'message' : 'goal'} rows={3} required />
          </Field>
          <Field label="Context">
            <textarea name="context" rows={2} placeholder="Files, errors, constraints: all that it cannot know" />
          </Field>
          {!isAsk && <Placement />}
          <Limits />
          <div className="start-foot">
            <Problem error={submit.error} />
            <div className="dialog-foot">
              <button type="button" onClick={onClose}>
                Cancel
              </button>
              <button type="submit" className="primary" disabled={submit.isPending}>
                {isAsk ? 'Send' : 'Start'}
              </button>
            </div>
          </div>
        </form>
      )}
    </Dialog>
  );
}

/** The fields are named as the API names them. An empty one is left to the user's settings. */
function requestOf(form: HTMLFormElement): object {
  const fields = [...form.querySelectorAll<HTMLInputElement>('[name]')].map(({ name, type, value, checked }) => {
    if (type === 'checkbox') return [name, checked || ''];
    return [name, type === 'number' && value ? Number(value) : value.trim()];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== ''));
}
