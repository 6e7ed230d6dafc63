import { z } from 'zod';
import type { Json } from '../../core/json.ts';

/**
 * Requires a schema for each field of one of core's types, so that the compiler fails when the schema and the type
 * drift apart.
 */
export type Shape<Type> = { [Key in keyof Required<Type>]: z.ZodType<Type[Key]> };

/** Accepts any value unchecked. The value came out of a JSON parser, so it is known to be JSON. */
export const anyJson = z.unknown() as z.ZodType<Json>;
