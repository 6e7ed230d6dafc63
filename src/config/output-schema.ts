import type { ErrorObject, ValidateFunction } from 'ajv';
import { ErrandError, messageOf } from '../core/errors.ts';
import type { Json, JsonObject } from '../core/json.ts';
import { oneLine } from '../core/text.ts';
import { jsonCandidates } from './documents/candidates.ts';

const MOST_PROBLEMS = 10;
const MOST_CACHED = 100;

const validators = new Map<string, Promise<ValidateFunction>>();

/** Finds the JSON in an agent's answer, in a code fence or amid prose, and checks it against the schema. */
export async function checkOutput(schema: JsonObject, answer: string): Promise<{ value: Json } | { problem: string }> {
  const validate = await validatorOf(schema);
  let problem: string | undefined;
  for (const value of jsonCandidates(answer)) {
    if (validate(value)) return { value };
    problem ??= `The JSON does not match the schema: ${describe(validate.errors ?? [])}`;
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
  const [Ajv, formats] = await Promise.all([draftOf($schema, schema), import('ajv-formats')]);
  const ajv = new Ajv({ allErrors: true, strict: false, logger: false });
  formats.default.default(ajv);
  // Unknown keywords are legal, but a schema made only of them is an example or a mistake, and would pass anything.
  const keys = Object.keys(schema);
  if (keys.length > 0 && !keys.some((key) => key in ajv.RULES.keywords)) {
    throw new Error('it has no keyword such as "type" or "properties"');
  }
  return ajv.compile(schema);
}

async function draftOf(declared: Json | undefined, schema: JsonObject) {
  // With no `$schema`, a list under `items` is the one sign of draft 7 that the newer drafts would reject.
  const draft = String(declared ?? (JSON.stringify(schema).includes('"items":[') ? 'draft-07' : '2020-12'));
  if (draft.includes('2020-12')) return (await import('ajv/dist/2020.js')).Ajv2020;
  if (draft.includes('2019-09')) return (await import('ajv/dist/2019.js')).Ajv2019;
  if (/draft-0[67]/.test(draft)) return (await import('ajv')).Ajv;
  throw new Error('$schema must name draft 7, 2019-09 or 2020-12');
}

function describe(errors: ErrorObject[]): string {
  const problems = errors.slice(0, MOST_PROBLEMS).map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.allowedValues;
    return `${instancePath || 'the value'} ${message}${detail === undefined ? '' : ` (${JSON.stringify(detail)})`}`;
  });
  return `${problems.join('; ')}${errors.length > MOST_PROBLEMS ? '; and more' : ''}.`;
}
