import type { ReactNode } from 'react';
import { ACCESS_LEVELS } from '../../src/core/access.ts';
import { HOSTS } from '../../src/mcp/hosts.ts';
import { useAgents, useProjects } from '../api/queries.ts';

const DEFAULT = 'From your settings';

export function Field({ label, children }: { label: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function Addressee({ address }: { address: string | undefined }) {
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

export function Placement() {
  const { cwd, projects = [] } = useProjects().data ?? {};
  return (
    <div className="fields">
      <Field label="Folder">
        <input name="cwd" list="folders" placeholder={cwd} />
      </Field>
      <Suggestions id="folders" options={projects.map(({ folder, name }) => [folder, name])} />
      <Field label="Agent">
        <input name="agent" list="agents" placeholder={DEFAULT} />
      </Field>
      <Suggestions id="agents" options={['builtin', ...HOSTS].map((name) => [name, null])} />
    </div>
  );
}

export function Limits() {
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
            <input name="model" placeholder={DEFAULT} />
          </Field>
          <Field label="Access">
            <select name="access">
              <option value="">{DEFAULT}</option>
              {ACCESS_LEVELS.map((level) => (
                <option key={level}>{level}</option>
              ))}
            </select>
          </Field>
          <Field label="Inactivity window">
            <input name="inactivity" placeholder="Such as 90s or 10m" />
          </Field>
          <Field label="Most that it may cost, in dollars">
            <input name="max_cost_usd" type="number" min="0" step="any" placeholder={DEFAULT} />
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
