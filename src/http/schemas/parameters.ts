import { z } from 'zod';

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER) {
  return z.coerce.number('expected a whole number').int().min(least).max(most).optional();
}

export function commaSeparated<Item extends string>(item: z.ZodType<Item>) {
  return z.preprocess((text) => String(text).split(','), z.array(item)).optional();
}

export const flag = z.stringbool().optional();
