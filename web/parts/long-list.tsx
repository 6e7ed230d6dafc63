import { useVirtualizer } from '@tanstack/react-virtual';
import { type FocusEvent, type ReactNode, useCallback, useEffect, useLayoutEffect, useRef } from 'react';

interface Props<Item> {
  label: string;
  items: Item[];
  keyOf(item: Item): string;
  /** An estimate in pixels. Each row is measured once it is drawn. */
  rowHeight: number;
  header: ReactNode;
  onNearEnd?(): void;
  children(item: Item): ReactNode;
}

const NEAR_END_ROWS = 40;

/** A list that draws only the rows in sight. */
export function LongList<Item>({ label, items, keyOf, rowHeight, header, onNearEnd, children }: Props<Item>) {
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    getItemKey: useCallback((index: number) => keyOf(items[index] as Item), [items, keyOf]),
    overscan: 8,
  });
  const rows = list.getVirtualItems();
  const isNearEnd = (rows.at(-1)?.index ?? 0) >= items.length - NEAR_END_ROWS;
  useEffect(() => {
    if (isNearEnd) onNearEnd?.();
  }, [isNearEnd, onNearEnd]);

  // A row that scrolls out of sight is removed. If it took the focus with it, the keys would no longer scroll the list.
  const hasFocus = useRef(false);
  useLayoutEffect(() => {
    if (hasFocus.current && document.activeElement === document.body) scroller.current?.focus({ preventScroll: true });
  });
  const noteFocus = ({ type }: FocusEvent) => {
    hasFocus.current = type === 'focus';
  };

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only notes where the focus is
    <div className="long-list" ref={scroller} tabIndex={-1} onFocus={noteFocus} onBlur={noteFocus}>
      {header}
      <ul aria-label={label} style={{ height: list.getTotalSize() }}>
        {rows.map(({ key, index, start }) => (
          <li
            key={key}
            ref={list.measureElement}
            data-index={index}
            aria-posinset={index + 1}
            aria-setsize={items.length}
            style={{ top: start }}
          >
            {children(items[index] as Item)}
          </li>
        ))}
      </ul>
    </div>
  );
}
