import { z } from 'zod';
import manifest from '../../package.json' with { type: 'json' };
import { IdempotencyKey, type Operation } from './operation.ts';
import { Refusal } from './schemas/outcomes.ts';

type Schema = z.core.JSONSchema.JSONSchema;
type Convert = (schema: z.ZodType, io?: 'input' | 'output') => Schema;

const ID_PARAMETER = {
  name: 'id',
  in: 'path',
  required: true,
  description:
    "A task's or a batch's id, or a unique prefix. Under /landings, a `landing_id`, and under /approvals, an `approval_id`.",
  schema: { type: 'string' },
};

const STREAM_DESCRIPTION = `Server-sent events. Each has a \`seq\` as its id and this schema as its data. A stream of \`ids\` closes \
with an \`end\` event once those tasks have ended.`;

/** Builds the OpenAPI 3.1 document that describes the operations. */
export function openApiDocument(operations: Operation[]) {
  const schemas: Record<string, unknown> = {};
  // In zod's `input` mode an object allows further fields, so a client still accepts the fields of a later version.
  const convert: Convert = (schema, io = 'input') => {
    // The wrapping object makes zod put a named schema under `$defs`, which OpenAPI calls `components/schemas`.
    const text = JSON.stringify(z.toJSONSchema(z.object({ schema }), { io }));
    const { properties, $defs } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(schemas, $defs);
    return properties.schema;
  };

  const paths: Record<string, Record<string, unknown>> = {};
  for (const operation of operations) {
    const path = `/api${operation.path}`;
    paths[path] = { ...paths[path], [operation.method.toLowerCase()]: describe(operation, convert) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'errand', version: manifest.version, description: manifest.description },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
  };
}

function describe(operation: Operation, convert: Convert) {
  const { name, summary, body, response, kind } = operation;
  const content = (schema: z.ZodType, type = 'application/json') => ({ [type]: { schema: convert(schema) } });
  const success = {
    plain: { 200: { description: summary, content: content(response) } },
    submission: {
      202: { description: 'The work is accepted, and goes on without this request.', content: content(response) },
    },
    stream: { 200: { description: STREAM_DESCRIPTION, content: content(response, 'text/event-stream') } },
  };
  return {
    operationId: name,
    summary,
    parameters: parametersOf(operation, convert),
    ...(body && { requestBody: { required: !body.safeParse({}).success, content: content(body) } }),
    responses: { ...success[kind ?? 'plain'], default: { description: 'A refusal.', content: content(Refusal) } },
  };
}

function parametersOf({ path, query, kind }: Operation, convert: Convert) {
  const header = (name: string, schema: z.ZodType) => ({ name, in: 'header', schema: convert(schema) });
  const fields = Object.entries((query && convert(query, 'output').properties) ?? {});
  return [
    ...(path.includes('{id}') ? [ID_PARAMETER] : []),
    ...fields.map(([name, schema]) => ({ name, in: 'query', explode: false, schema })),
    ...(kind === 'submission' ? [header('Idempotency-Key', IdempotencyKey)] : []),
    ...(kind === 'stream' ? [header('Last-Event-ID', z.int().min(0))] : []),
  ];
}
