import { isRecord, type Json } from '../../core/json.ts';

// Readers for the messages of agent programs, which are never trusted. Agents add, drop and retype fields between
// versions, so each reader returns an empty value for anything unexpected, and no message can crash a task. A path is a
// list of field names joined by dots.

export function at(value: unknown, path: string): unknown {
  let found = value;
  for (const name of path.split('.')) found = isRecord(found) ? found[name] : undefined;
  return found;
}

export function textAt(value: unknown, path: string): string {
  const found = at(value, path);
  return typeof found === 'string' ? found : '';
}

/**
 * Reads a field for which a protocol has a fixed set of names, so that the compiler checks the names that it is
 * compared with. The value itself is not checked: an agent may send any other text, and the caller must allow for that.
 */
export function enumAt<Name extends string>(value: unknown, path: string): Name | '' {
  return textAt(value, path) as Name | '';
}

export function numberAt(value: unknown, path: string): number | undefined {
  const found = at(value, path);
  return typeof found === 'number' && Number.isFinite(found) ? found : undefined;
}

export function listAt(value: unknown, path: string): unknown[] {
  const found = at(value, path);
  return Array.isArray(found) ? found : [];
}

/** `value` must have come from `JSON.parse`. */
export function jsonAt(value: unknown, path: string): Json {
  return (at(value, path) ?? null) as Json;
}

export function sumAt(value: unknown, ...paths: string[]): number {
  return paths.reduce((sum, path) => sum + (numberAt(value, path) ?? 0), 0);
}

/** Collects the text at `path` from each item that has some. */
export function textsOf(items: unknown[], path: string): string[] {
  return items.map((item) => textAt(item, path)).filter(Boolean);
}

export function parseObject(text: string): Record<string, unknown> | undefined {
  if (!/^\s*\{/.test(text)) return undefined;
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
