// State that the browser keeps for the page: in local storage, and in the address bar.

import { useSyncExternalStore } from 'react';
import { useSearchParams } from 'wouter';

/** Gives access to one text in local storage, which all tabs of the page share. */
export function storedText(key: string) {
  const get = () => localStorage.getItem(key);
  return {
    get,
    set(value: string | null): void {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, value);
      // The browser sends this event only to the other tabs, and this tab must hear of the change too.
      dispatchEvent(new Event('storage'));
    },
    useValue: () => useSyncExternalStore(onStorageChange, get),
  };
}

const MOST_ENTRIES = 500;

/** Gives access to a JSON object in local storage, which keeps only the entries that were added last. */
export function storedRecord<Value>(key: string) {
  const text = storedText(key);
  const parse = (json: string | null): Record<string, Value> => {
    try {
      return { ...JSON.parse(json ?? '{}') };
    } catch {
      return {};
    }
  };
  return {
    get: () => parse(text.get()),
    add(added: Record<string, Value>): void {
      const kept = Object.entries(parse(text.get())).filter(([name]) => !(name in added));
      text.set(JSON.stringify(Object.fromEntries([...kept, ...Object.entries(added)].slice(-MOST_ENTRIES))));
    },
    useValue: () => parse(text.useValue()),
  };
}

function onStorageChange(listener: () => void): () => void {
  addEventListener('storage', listener);
  return () => removeEventListener('storage', listener);
}

/**
 * Keeps a view's filters in the query string, so that a filtered view can be linked to and returned to. Setting a
 * filter to an empty text removes the filter.
 */
export function useFilters<Name extends string>(names: readonly Name[]) {
  const [parameters, setParameters] = useSearchParams();
  const filters = Object.fromEntries([...parameters].filter(([name, value]) => value && names.includes(name as Name)));
  const set = (changes: Partial<Record<Name, string>>) => {
    const merged = Object.entries({ ...Object.fromEntries(new URLSearchParams(location.search)), ...changes });
    setParameters(
      merged.filter(([, value]) => value),
      { replace: true },
    );
  };
  return [filters as Partial<Record<Name, string>>, set] as const;
}
