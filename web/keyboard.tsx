import { useEffect, useEffectEvent } from 'react';

/** The lines of the help dialog. Each has its keys first and their meaning last. */
const SHORTCUTS = [
  ['j', 'k', 'Next and previous row; the arrow keys too'],
  ['←', '→', "Fold and unfold a row's tasks"],
  ['Enter', 'Open the row'],
  ['x', 'Select the row, in the inbox'],
  ['l', 'Land the selection, or all that is ready'],
  ['1', '2', '3', '4', 'Inbox, Now, History and Usage'],
  ['/', 'Search the history'],
  ['n', 'New task'],
  ['r', 'Answer, steer or resume the open task'],
  ['a', 'Go to the open approval; Tab leads to its buttons'],
  ['Ctrl', 'Enter', 'Send what you typed'],
  ['Esc', 'Leave a field or a dialog'],
  ['?', 'This list'],
];

/** The keys that act on the focused row of a list. A handler returns true to prevent the key's usual effect. */
const ROW_KEYS: Record<string, (row: Element | null) => unknown> = {
  j: (row) => focusRow(row ? row.nextElementSibling : firstRowInSight()),
  k: (row) => focusRow(row ? row.previousElementSibling : firstRowInSight()),
  ArrowDown: (row) => row && focusRow(row.nextElementSibling),
  ArrowUp: (row) => row && focusRow(row.previousElementSibling),
  x: (row) => row?.querySelector<HTMLElement>('.row [type=checkbox]')?.click(),
  ArrowLeft: (row) => row?.querySelector<HTMLElement>('[aria-expanded=true]')?.click(),
  ArrowRight: (row) => row?.querySelector<HTMLElement>('[aria-expanded=false]')?.click(),
};

/** Runs an action when its key is pressed outside any field or dialog. */
export function useKeys(actions: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (!(target instanceof HTMLElement) || ctrlKey || metaKey || altKey || target.closest('dialog[open]')) return;
    if (target.matches('input:not([type=checkbox]), textarea, select')) {
      if (key !== 'Escape') return;
      // Esc would otherwise also empty a search field.
      event.preventDefault();
      return target.blur();
    }
    const action = actions[key];
    if (action) {
      event.preventDefault();
      action();
    } else if (ROW_KEYS[key]?.(target.closest('.long-list li'))) {
      event.preventDefault();
    }
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener('keydown', listener);
    return () => removeEventListener('keydown', listener);
  }, []);
}

function firstRowInSight(): Element | undefined {
  const head = document.querySelector('.list-head')?.getBoundingClientRect();
  const top = head?.bottom ?? document.querySelector('.long-list')?.getBoundingClientRect().top ?? 0;
  return [...document.querySelectorAll('.long-list li')].find((row) => row.getBoundingClientRect().top >= top - 1);
}

function focusRow(row: Element | null | undefined): true {
  row?.querySelector('a')?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: 'nearest' });
  return true;
}

export function Shortcuts() {
  return (
    <dl className="shortcuts">
      {SHORTCUTS.map((line) => (
        <div key={line.join()}>
          <dt>
            {line.slice(0, -1).map((key) => (
              <kbd key={key}>{key}</kbd>
            ))}
          </dt>
          <dd>{line.at(-1)}</dd>
        </div>
      ))}
    </dl>
  );
}
