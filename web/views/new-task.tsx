// The dialog in which the user starts a task, a batch, a lead agent or an ask.

import { type SubmitEvent, useState } from 'react';
import { useLocation } from 'wouter';
import { ACCESS_LEVELS } from '../../src/core/access.ts';
import type { Receipt } from '../../src/core/delegation.ts';
import { messageOf } from '../../src/core/errors.ts';
import { MCP_HOSTS } from '../../src/mcp/hosts.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction, useAgents, useProjects } from '../api/queries.ts';
import { Dialog, submitOnControlEnter } from '../parts/dialog.tsx';
import { Field, requestOf } from '../parts/form.tsx';
import { Problem } from '../parts/notices.tsx';

/** The values that the form is filled with when it opens. */
export interface NewTaskPreset {
  address?: string;
}

const FROM_SETTINGS = 'From your settings';

const KINDS = {
  task: { label: 'Task', field: 'Goal', path: '/tasks', about: 'One subagent does it, and reports.' },
  batch: {
    label: 'Batch',
    field: 'Goals, one on each line, or a tasks file in JSON',
    path: '/tasks',
    about: 'A subagent for each goal.',
  },
  lead: { label: 'Lead', field: 'Goal', path: '/runs', about: 'A lead agent splits it among subagents.' },
  ask: {
    label: 'Ask',
    field: 'Message',
    path: '/asks',
    about: "A project's agent answers, in its lasting conversation.",
  },
};

type Kind = keyof typeof KINDS;

export function NewTaskDialog({ preset, onClose }: { preset: NewTaskPreset | undefined; onClose(): void }) {
  const [, navigate] = useLocation();
  const [kind, setKind] = useState<Kind>('task');
  const [started, setStarted] = useState(0);
  // The form is first mounted when the dialog opens, and then stays mounted so that its text survives closing.
  const [lastPreset, setLastPreset] = useState(preset);
  if (preset && preset !== lastPreset) {
    setLastPreset(preset);
    if (preset.address) setKind('ask');
  }
  const submit = useAction(async (fields: object) =>
    post<Receipt>(KINDS[kind].path, kind === 'batch' ? batchOf(fields) : fields),
  );

  function onSubmit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    if (submit.isPending) return;
    submit.mutate(requestOf(event.currentTarget), {
      onSuccess({ batch_id, task_ids: [id = batch_id] }) {
        // The next task starts from an empty form, so that it gets no access or limit that was meant for this one.
        setStarted(started + 1);
        setKind('task');
        onClose();
        navigate(taskPath(kind === 'batch' ? batch_id : id));
      },
    });
  }

  const isAsk = kind === 'ask';
  return (
    <Dialog title="New task" open={preset !== undefined} onClose={onClose}>
      {lastPreset && (
        <form key={started} className="start" onSubmit={onSubmit} onKeyDown={submitOnControlEnter}>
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
          {isAsk && <AddressFields key={lastPreset.address} address={lastPreset.address} />}
          <Field label={KINDS[kind].field}>
            <textarea name={isAsk ? 'message' : 'goal'} rows={kind === 'batch' ? 7 : 3} required />
          </Field>
          <Field label="Context">
            <textarea name="context" rows={2} placeholder="Files, errors, constraints: all that it cannot know" />
          </Field>
          {!isAsk && <FolderAndAgentFields />}
          <CheckAndLimitFields />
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

/** The form's other fields are defaults for the tasks, and go before those of a pasted file. */
function batchOf({ goal = '', ...defaults }: { goal?: string }): object {
  if (!/^(\{|\[\s*\{)/.test(goal)) {
    const goals = goal.split('\n').filter((line) => line.trim());
    return { ...defaults, tasks: goals.map((line) => ({ goal: line.trim() })) };
  }
  try {
    const file: object = JSON.parse(goal);
    return { ...(Array.isArray(file) ? { tasks: file } : file), ...defaults };
  } catch (cause) {
    throw new Error(`The tasks are not JSON: ${messageOf(cause)}`, { cause });
  }
}

function AddressFields({ address }: { address: string | undefined }) {
  const agents = useAgents().data?.agents ?? [];
  return (
    <div className="fields">
      <Field label="Address">
        <input name="address" list="addresses" required placeholder="Project/Agent" defaultValue={address} />
      </Field>
      <Suggestions id="addresses" options={agents.map(({ address, description }) => [address, description])} />
      <label className="check">
        <input type="checkbox" name="new" /> Start the conversation over
      </label>
    </div>
  );
}

function FolderAndAgentFields() {
  const { cwd, projects = [] } = useProjects().data ?? {};
  return (
    <div className="fields">
      <Field label="Folder">
        <input name="cwd" list="folders" placeholder={cwd} />
      </Field>
      <Suggestions id="folders" options={projects.map(({ folder, name }) => [folder, name])} />
      <Field label="Agent">
        <input name="agent" list="agents" placeholder={FROM_SETTINGS} />
      </Field>
      <Suggestions id="agents" options={['builtin', ...MCP_HOSTS].map((name) => [name, null])} />
    </div>
  );
}

function CheckAndLimitFields() {
  return (
    <>
      <div className="fields">
        <Field label="Check that must pass">
          <input name="verify" placeholder="A command such as npm test, or auto" />
        </Field>
        <label className="check">
          <input type="checkbox" name="worktree" /> Work in a git worktree
        </label>
      </div>
      <details>
        <summary>Model and limits</summary>
        <div className="fields">
          <Field label="Hidden check">
            <input name="verify_hidden" placeholder="A command that the agent never sees" />
          </Field>
          <Field label="Model">
            <input name="model" placeholder={FROM_SETTINGS} />
          </Field>
          <Field label="Access">
            <select name="access">
              <option value="">{FROM_SETTINGS}</option>
              {ACCESS_LEVELS.map((level) => (
                <option key={level}>{level}</option>
              ))}
            </select>
          </Field>
          <Field label="Inactivity window">
            <input name="inactivity" placeholder="Such as 90s or 10m" />
          </Field>
          <Field label="Most that it may cost, in dollars">
            <input name="max_cost_usd" type="number" min="0" step="any" placeholder={FROM_SETTINGS} />
          </Field>
        </div>
      </details>
    </>
  );
}

function Suggestions({ id, options }: { id: string; options: [value: string, about: string | null][] }) {
  return (
    <datalist id={id}>
      {options.map(([value, about]) => (
        <option key={value} value={value}>
          {about}
        </option>
      ))}
    </datalist>
  );
}
