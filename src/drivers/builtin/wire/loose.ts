import { isRecord } from '../../../core/json.ts';

// Servers differ, so no field is taken on trust: one of the wrong type counts as absent.

export type Fields = Readonly<Record<string, unknown>>;

const NO_FIELDS: Fields = {};
const NO_RECORDS: readonly Fields[] = [];

export function fields(value: unknown): Fields {
  return isRecord(value) ? value : NO_FIELDS;
}

export function records(value: unknown): readonly Fields[] {
  return Array.isArray(value) ? value.filter(isRecord) : NO_RECORDS;
}

export function string(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function amount(value: unknown): number | undefined {
  return typeof value === 'number' && value >= 0 ? value : undefined;
}

/** `undefined` if it is no JSON. */
export function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
