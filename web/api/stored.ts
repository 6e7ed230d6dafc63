import { useSyncExternalStore } from 'react';

/** A text that this browser keeps, and that all its tabs share. */
export function stored(key: string) {
  const get = () => localStorage.getItem(key);
  return {
    get,
    set(value: string | null): void {
      if (value === null) localStorage.removeItem(key);
      else localStorage.setItem(key, value);
      // The browser tells only the other tabs.
      dispatchEvent(new Event('storage'));
    },
    useValue: () => useSyncExternalStore(subscribe, get),
  };
}

function subscribe(listener: () => void): () => void {
  addEventListener('storage', listener);
  return () => removeEventListener('storage', listener);
}
