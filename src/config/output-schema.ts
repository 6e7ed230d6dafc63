import type { ErrorObject, ValidateFunction } from 'ajv';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { oneLine } from '../core/text.ts';
import { jsonCandidates } from './documents/candidates.ts';
import { memoize } from './objects.ts';

const MOST_PROBLEMS = 10;
const MOST_CACHED = 100;

const DRAFTS = {
  7: async () => (await import('ajv')).Ajv,
  2019: async () => (await import('ajv/dist/2019.js')).Ajv2019,
  2020: async () => (await import('ajv/dist/2020.js')).Ajv2020,
};

const ajvFor = memoize(async (draft: keyof typeof DRAFTS) => {
  const [Ajv, formats] = await Promise.all([DRAFTS[draft](), import('ajv-formats')]);
  const ajv = new Ajv({ allErrors: true, strict: false, logger: false });
  formats.default.default(ajv);
  return ajv;
});

const validators = new Map<string, Promise<ValidateFunction>>();

/** Finds the JSON in an agent's answer, in a code fence or amid prose, and checks it against the schema. */
export async function checkOutput(schema: JsonObject, answer: string): Promise<{ value: Json } | { problem: string }> {
  const validate = await validatorOf(schema);
  let problem: string | undefined;
  for (const value of jsonCandidates(answer)) {
    if (validate(value)) return { value };
    const errors = validate.errors ?? [];
    const mismatch = `The JSON does not match the schema: ${describe(errors)}`;
    // A wrong answer must not be saved by an example beside it. Only a value of another type is no answer at all.
    if (!errors.some(({ keyword, instancePath }) => keyword === 'type' && !instancePath)) return { problem: mismatch };
    problem ??= mismatch;
  }
  return { problem: problem ?? 'The answer holds no valid JSON.' };
}

/** Refuses a schema that could not be checked. */
export async function requireValidSchema(schema: JsonObject): Promise<void> {
  await validatorOf(schema).catch((error: unknown) => {
    const cause = oneLine(messageOf(error).replace(/^(schema is invalid|strict mode): /, ''), 300);
    throw new ErrandError(
      'invalid_input',
      `output_schema is not a valid JSON Schema: ${cause.replaceAll('data/', '')}.`,
    );
  });
}

function validatorOf(schema: JsonObject): Promise<ValidateFunction> {
  const key = JSON.stringify(schema);
  const validator = validators.get(key) ?? compile(schema);
  if (validators.size >= MOST_CACHED) validators.clear();
  validators.set(key, validator);
  return validator;
}

async function compile({ $schema, ...schema }: JsonObject): Promise<ValidateFunction> {
  if (schema.$async) throw new Error('$async is not supported');
  const ajv = await ajvFor(draftOf($schema, schema));
  // Unknown keywords are legal, but a schema made only of them is an example or a mistake, and would pass anything.
  const keys = Object.keys(schema);
  if (keys.length > 0 && !keys.some((key) => key in ajv.RULES.keywords)) {
    throw new Error('it has no keyword such as "type" or "properties"');
  }
  try {
    const validate = ajv.compile(schema);
    // A schema that refers only to itself compiles, and overflows the stack on any value.
    validate(null);
    return validate;
  } finally {
    // Or the next schema with the same `$id` would clash with this one.
    ajv.removeSchema();
  }
}

function draftOf(declared: Json | undefined, schema: JsonObject): keyof typeof DRAFTS {
  // With no `$schema`, a list under `items` is the one sign of draft 7 that the newer drafts would reject.
  if (declared === undefined) return JSON.stringify(schema).includes('"items":[') ? 7 : 2020;
  if (String(declared).includes('2020-12')) return 2020;
  if (String(declared).includes('2019-09')) return 2019;
  if (/draft-0[67]/.test(String(declared))) return 7;
  throw new Error('$schema must name draft 7, 2019-09 or 2020-12');
}

function describe(errors: ErrorObject[]): string {
  const problems = errors.slice(0, MOST_PROBLEMS).map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.allowedValues;
    return `${instancePath || 'the value'} ${message}${detail === undefined ? '' : ` (${JSON.stringify(detail)})`}`;
  });
  return `${problems.join('; ')}${errors.length > MOST_PROBLEMS ? '; and more' : ''}.`;
}
