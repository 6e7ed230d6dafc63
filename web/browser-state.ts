import { useSyncExternalStore } from 'react';
import { useSearchParams } from 'wouter';

/** A text that this browser keeps, and that all its tabs share. */
export function storedText(key: string) {
  const get = () => localStorage.getItem(key);
  return {
    get,
    set(value: string | null): void {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, value);
      // The browser tells only the other tabs.
      dispatchEvent(new Event('storage'));
    },
    useValue: () => useSyncExternalStore(onStorageChange, get),
  };
}

function onStorageChange(listener: () => void): () => void {
  addEventListener('storage', listener);
  return () => removeEventListener('storage', listener);
}

/** A view's filters live in its address, so that it can be linked and gone back to. An empty value removes one. */
export function useFilters<Name extends string>(names: Name[]) {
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
