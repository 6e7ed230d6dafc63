import { z } from 'zod';
import { ACCESS_LEVELS } from '../core/access.ts';
import { ErrandError, messageOf } from '../core/errors.ts';
import {
  byName,
  type JsonForm,
  jsonFormOf,
  type NamedSetting,
  TRAVELLING_CHECKS,
  TRAVELLING_LIMITS,
} from '../core/settings/lists.ts';
import { unpack } from '../drivers/remote/connection.ts';
import { type PackedJson, PROTOCOL, type RemoteRequest } from '../drivers/remote/protocol.ts';

const text = z.string().optional();

/** A sender has already read its settings, so each arrives in one form. The planner checks the values again. */
const SETTING_SCHEMAS: Record<JsonForm, z.ZodType> = {
  string: z.string(),
  choice: z.string(),
  duration: z.string(),
  strings: z.array(z.string()),
  'string or strings': z.array(z.string()),
  boolean: z.boolean(),
  integer: z.number(),
  number: z.number(),
  object: z.record(z.string(), z.json()),
};

/** Keys that are not named here are dropped, so no request can reach a setting that chooses a program or a server. */
const schema: z.ZodType<RemoteRequest> = z.object({
  protocol: z.number().max(PROTOCOL, 'it comes from a newer errand, so upgrade this worker'),
  kind: z.enum(['lead', 'delegate', 'ask']),
  project: z.string(),
  folder: z.string(),
  pool: text,
  ask: z.object({ agent: z.string(), from: z.string(), fresh: z.boolean() }).optional(),
  goal: z.string(),
  context: text,
  sender: z.object({ project: text, isAgent: z.boolean(), holdsSlot: z.boolean().optional() }),
  machine: z.string(),
  lineage: z.object({ depth: z.int().min(0), asked: z.array(z.string()) }),
  access: z.enum(ACCESS_LEVELS),
  needsSandbox: z.boolean(),
  limits: settingsObject(TRAVELLING_LIMITS),
  checks: settingsObject(TRAVELLING_CHECKS),
  seat: z.object({ worker: z.string(), task: z.string() }).optional(),
  resumes: z.object({ message: text, lastText: z.string() }).optional(),
});

/** The worker tells callers this, so that a later release can see which of its settings were dropped. */
export const SETTINGS_READ = [...TRAVELLING_LIMITS, ...TRAVELLING_CHECKS].map(({ name }) => name);

export function readRequest(packed: PackedJson): RemoteRequest {
  try {
    return schema.parse(unpack(packed));
  } catch (error) {
    const problem = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new ErrandError('invalid_input', `The request cannot be read: ${problem}`);
  }
}

function settingsObject(settings: NamedSetting[]) {
  return z.object(byName(settings, (setting) => SETTING_SCHEMAS[jsonFormOf(setting)].optional()));
}
