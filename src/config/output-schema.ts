import type { ErrorObject, ValidateFunction } from 'ajv';
import { ErrandError, messageOf } from '../core/errors.ts';
import { isTextTooDeep, type Json, type JsonObject, MAX_NESTING, parseShallowJson, TOO_DEEP } from '../core/json.ts';
import { oneLine } from '../core/text.ts';
import { memoize } from './objects.ts';

const MAX_PROBLEMS = 10;
const MAX_CACHED = 100;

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

// Every bracket that never closes costs a pass over the rest of the text.
const MAX_UNCLOSED = 50;

/** Finds the JSON in an agent's answer, in a code fence or amid prose, and checks it against the schema. */
export async function checkOutput(schema: JsonObject, answer: string): Promise<{ value: Json } | { problem: string }> {
  const validate = await validatorOf(schema);
  let problem: string | undefined;
  for (const value of jsonCandidates(answer)) {
    if (validate(value)) return { value };
    const errors = validate.errors ?? [];
    const mismatch = `The JSON does not match the schema: ${describe(errors)}`;
    // A valid example beside a wrong answer must not pass for the answer. So the search goes on only past a value whose
    // top-level type is wrong, which cannot have been meant as the answer.
    const hasWrongType = errors.some(({ keyword, instancePath }) => keyword === 'type' && !instancePath);
    if (!hasWrongType) return { problem: mismatch };
    problem ??= mismatch;
  }
  return {
    problem: problem ?? (isTextTooDeep(answer) ? `The JSON is ${TOO_DEEP}.` : 'The answer holds no valid JSON.'),
  };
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
  if (validators.size >= MAX_CACHED) validators.clear();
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
    // Ajv must forget the schema, or the next schema with the same `$id` would clash with it.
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
  const problems = errors.slice(0, MAX_PROBLEMS).map(({ instancePath, message, params }) => {
    const detail = params.additionalProperty ?? params.allowedValues;
    return `${instancePath || 'the value'} ${message}${detail === undefined ? '' : ` (${JSON.stringify(detail)})`}`;
  });
  return `${problems.join('; ')}${errors.length > MAX_PROBLEMS ? '; and more' : ''}.`;
}

/**
 * Finds the JSON values in a text, the likeliest answer first. That is the whole text if it parses. Otherwise it is the
 * code fences, last first, or else the outermost objects and lists in the prose, longest first. A part of a larger
 * value is never a candidate.
 */
export function jsonCandidates(text: string): Json[] {
  const whole = tryParse(text);
  if (whole.length > 0) return whole;
  const fenced = text
    .split(/^[ \t]*```.*$/m)
    .filter((_, index) => index % 2 === 1)
    .flatMap(tryParse);
  if (fenced.length > 0) return fenced.reverse();
  return bracketedSpans(text)
    .reverse()
    .sort((first, second) => second.length - first.length)
    .flatMap(tryParse);
}

/** Returns a list that holds the parsed value, or an empty list if the text is not JSON or is nested too deeply. */
function tryParse(text: string): Json[] {
  try {
    return [parseShallowJson(text) as Json];
  } catch {
    return [];
  }
}

function bracketedSpans(text: string): string[] {
  const spans: string[] = [];
  const opener = /[[{]/g;
  let unclosed = 0;
  for (let match = opener.exec(text); match && unclosed < MAX_UNCLOSED; match = opener.exec(text)) {
    const end = closingBracketOf(text, match.index);
    if (end !== undefined) {
      spans.push(text.slice(match.index, end + 1));
      opener.lastIndex = end + 1;
    } else if (/^[[{\s]+"/.test(text.slice(match.index, match.index + 200))) {
      // This is JSON that was cut short, so every later bracket is a part of it.
      break;
    } else {
      unclosed += 1;
    }
  }
  return spans;
}

/** A span that is nested too deeply is taken to run to the end of the text, so that no part of it is a candidate. */
function closingBracketOf(text: string, start: number): number | undefined {
  let depth = 0;
  let isQuoted = false;
  for (let index = start; index < text.length; index++) {
    const character = text.charAt(index);
    if (character === '"') isQuoted = !isQuoted;
    else if (isQuoted) index += character === '\\' ? 1 : 0;
    else if ('[{'.includes(character) && ++depth > MAX_NESTING) return text.length - 1;
    else if (']}'.includes(character) && --depth === 0) return index;
  }
  return undefined;
}
