import { z } from 'zod';
import type { Json } from '../../core/json.ts';

/** A schema for each field of one of core's types, so that the compiler notices when the two drift apart. */
export type Shape<Type> = { [Key in keyof Required<Type>]: z.ZodType<Type[Key]> };

/** Whatever came out of a JSON parser is JSON, so there is nothing to check. */
export const anyJson = z.unknown() as z.ZodType<Json>;
