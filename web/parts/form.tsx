import type { ReactNode } from 'react';

export function Field({ label, children }: { label: string; children: ReactNode }) {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

/**
 * Builds a request from a form whose fields have the API's names. An empty field is left out, so that the user's
 * settings apply.
 */
export function requestOf(form: HTMLFormElement): object {
  const fields = [...form.querySelectorAll<HTMLInputElement>('[name]')].map(({ name, type, value, checked }) => {
    if (type === 'checkbox') return [name, checked || ''];
    return [name, type === 'number' && value ? Number(value) : value.trim()];
  });
  return Object.fromEntries(fields.filter(([, value]) => value !== ''));
}
