import { useSearchParams } from 'wouter';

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
