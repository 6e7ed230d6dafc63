// The dialog in which the user starts a task, a lead agent or an ask.

import { type ReactNode, type SubmitEvent, useState } from 'react';
import { useLocation } from 'wouter';
import { ACCESS_LEVELS } from '../../src/core/access.ts';
import type { Receipt } from '../../src/core/delegation.ts';
import { MCP_HOSTS } from '../../src/mcp/hosts.ts';
import { post, taskPath } from '../api/client.ts';
import { useAction, useAgents, useProjects } from '../api/queries.ts';
import { Dialog, submitOnControlEnter } from '../parts/dialog.tsx';
import { Problem } from '../parts/notices.tsx';

/** The values that the form is filled with when it opens. */
export interface NewTaskPreset {
  address?: string;
}

const FROM_SETTINGS = 'From your settings';

const KINDS = {
  task: { label: 'Task', path: '/tasks', about: 'One subagent does it, and reports.' },
  lead: { label: 'Lead', path: '/runs', about: 'A lead agent splits it among subagents.' },
  ask: { label: 'Ask', path: '/asks', about: "A project's agent answers, in its lasting conversation." },
};

type Kind = keyof typeof KINDS;

export function NewTaskDialog({ preset, onClose }: { preset: NewTaskPreset | undefined; onClose(): void }) {
  const [, navigate] = useLocation();
  const [kind, setKind] = useState<Kind>('task');
  // The form is first mounted when the dialog opens, and then stays mounted so that its text survives closing.
  const [lastPreset, setLastPreset] = useState(preset);
  if (preset && preset !== lastPreset) {
    setLastPreset(preset);
    if (preset.address) setKind('ask');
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
    <Dialog title="New task" open={preset !== undefined} onClose={onClose}>
      {lastPreset && (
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
          {isAsk && <AddressFields key={lastPreset.address} address={lastPreset.address} />}
          <Field label={isAsk ? 'Message' : 'Goal'}>
            <textarea name={isAsk ? 'message' : 'goal'} rows={3} required />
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

/**
 * Builds the request from the form, whose fields have the API's names. An empty field is left out, so that the user's
 * settings apply.
 */
function requestOf(form: HTMLFormElement): object {
  const fields = [...form.querySelectorAll<HTMLInputElement>('[name]')].map(({ name, type, value, checked }) => {
    if (type === 'checkbox') return [name, checked || ''];
    return [name, type === 'number' && value ? Number(value) : value.trim()];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== ''));
}

function Field({ label, children }: { label: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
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
          <input name="verify" placeholder="A command, such as npm test" />
        </Field>
        <label className="check">
          <input type="checkbox" name="worktree" /> Work in a git worktree
        </label>
      </div>
      <details>
        <summary>Model and limits</summary>
        <div className="fields">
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
