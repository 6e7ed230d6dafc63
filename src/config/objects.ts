/** The listed keys that have a value. */
export function pick<T extends object, Key extends keyof T>(object: T, keys: readonly Key[]): Pick<T, Key> {
  const entries = keys.filter((key) => object[key] !== undefined).map((key) => [key, object[key]]);
  return Object.fromEntries(entries) as Pick<T, Key>;
}

export function omit<T extends object, Key extends keyof T>(object: T, keys: readonly Key[]): Omit<T, Key> {
  const rest = { ...object };
  for (const key of keys) delete rest[key];
  return rest;
}

/** Calls `compute` once for each distinct key. */
export function memoize<Input, Output>(
  compute: (input: Input) => Output,
  keyOf: (input: Input) => unknown = (input) => input,
): (input: Input) => Output {
  const known = new Map<unknown, { output: Output }>();
  return (input) => {
    const key = keyOf(input);
    const entry = known.get(key) ?? { output: compute(input) };
    known.set(key, entry);
    return entry.output;
  };
}

export function once<Output>(compute: () => Output): () => Output {
  const remembered = memoize<undefined, Output>(compute);
  return () => remembered(undefined);
}
