import { useEffect, useEffectEvent } from 'react';

/** The lines of the help dialog. Each has its keys first and their meaning last. */
const SHORTCUTS = [
  ['j', 'k', 'Next and previous row; the arrow keys too'],
  ['←', '→', "Fold and unfold a row's tasks"],
  ['Enter', 'Open the row'],
  ['1', '2', 'Now and History'],
  ['/', 'Search the history'],
  ['n', 'New task'],
  ['r', 'Steer or resume the open task'],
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
  ArrowLeft: (row) => row?.querySelector<HTMLElement>('[aria-expanded=true]')?.click(),
  ArrowRight: (row) => row?.querySelector<HTMLElement>('[aria-expanded=false]')?.click(),
};

/** Runs an action when its key is pressed outside any field or dialog. */
export function useKeys(actions: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (!(target instanceof HTMLElement) || ctrlKey || metaKey || altKey || target.closest('dialog[open]')) return;
    if (target.matches('input, textarea, select')) return key === 'Escape' ? target.blur() : undefined;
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
  const top = document.querySelector('.list-head')?.getBoundingClientRect().bottom ?? 0;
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
