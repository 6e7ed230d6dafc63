import { isRecord, type Json } from '../../core/json.ts';

// Agents add, drop and retype fields between versions. These readers give an empty value for whatever is not as
// expected, so that no message can crash a task. A path is field names joined by dots.

export function at(value: unknown, path: string): unknown {
  let found = value;
  for (const name of path.split('.')) found = isRecord(found) ? found[name] : undefined;
  return found;
}

export function textAt(value: unknown, path: string): string {
  const found = at(value, path);
  return typeof found === 'string' ? found : '';
}

export function numberAt(value: unknown, path: string): number | undefined {
  const found = at(value, path);
  return typeof found === 'number' && Number.isFinite(found) ? found : undefined;
}

export function listAt(value: unknown, path: string): unknown[] {
  const found = at(value, path);
  return Array.isArray(found) ? found : [];
}

/** For a value that came from `JSON.parse`. */
export function jsonAt(value: unknown, path: string): Json {
  return (at(value, path) ?? null) as Json;
}

export function sumAt(value: unknown, ...paths: string[]): number {
  return paths.reduce((sum, path) => sum + (numberAt(value, path) ?? 0), 0);
}

/** The text at `path` in each item that has one. */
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
