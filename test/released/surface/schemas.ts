// Turns JSON Schemas and real JSON documents into lines of a surface.
import { add, type Surface } from './compare.ts';

/** Whether the user sends the value or receives it. That decides which changes break the user. */
export type Direction = 'input' | 'output';

const BOUNDS = ['minimum', 'maximum', 'minLength', 'maxLength', 'minItems', 'maxItems'];
const TASK_ID = /^[\da-f]{16}$/;

const verbFor = (direction: Direction) => (direction === 'input' ? 'takes' : 'gives');

/** `onReference` hears of each `$ref`, so that a named schema can be listed once. */
function addSchema(
  surface: Surface,
  subject: string,
  schema,
  direction: Direction,
  onReference = (_name: string) => {},
) {
  const addInner = (name: string, inner) => addSchema(surface, name, inner, direction, onReference);
  const variants = schema.anyOf ?? schema.oneOf ?? schema.allOf;
  if (schema.$ref) {
    const name = schema.$ref.split('/').at(-1);
    add(surface, subject, `${verbFor(direction)} ${name}`);
    onReference(name);
  } else if (variants) {
    for (const variant of variants) {
      const tag = variant.properties?.type?.const;
      addInner(tag ? `${subject}(${tag})` : subject, variant);
    }
  } else {
    for (const value of valuesOf(schema)) addValue(surface, subject, value, direction);
  }

  if (direction === 'input') add(surface, subject, ...restrictionsOf(schema));
  for (const [name, field] of Object.entries(schema.properties ?? {})) {
    addInner(`${subject}.${name}`, field);
    if (schema.required?.includes(name)) addRequired(surface, subject, name, direction);
  }
  if (schema.items) addInner(`${subject}[]`, schema.items);
  for (const [index, item] of (schema.prefixItems ?? []).entries()) addInner(`${subject}[${index}]`, item);
  if (typeof schema.additionalProperties === 'object') addInner(`${subject}.*`, schema.additionalProperties);
}

/** `value` is a type's name or a literal. */
export function addValue(surface: Surface, subject: string, value: string, direction: Direction) {
  const isNullOutput = value === 'null' && direction === 'output';
  add(surface, subject, isNullOutput ? 'may be null' : `${verbFor(direction)} ${value}`);
}

/** A required input is a trait of the object that holds it, so that a new required field counts as a loss too. */
export function addRequired(surface: Surface, parent: string, field: string, direction: Direction) {
  if (direction === 'input') add(surface, parent, `needs ${field}`);
  else add(surface, `${parent}.${field}`, 'always there');
}

function valuesOf(schema): string[] {
  const literals = 'const' in schema ? [schema.const] : schema.enum;
  return literals?.map((value) => JSON.stringify(value)) ?? [schema.type ?? 'anything'].flat();
}

function restrictionsOf(schema) {
  // Every integer has the bounds of a safe integer, which restrict nobody.
  const isSet = (key: string) => key in schema && Math.abs(schema[key]) !== Number.MAX_SAFE_INTEGER;
  return [
    ...[...BOUNDS, 'pattern'].filter(isSet).map((key) => `needs ${key} ${schema[key]}`),
    ...(schema.additionalProperties === false ? ['needs known keys only'] : []),
  ];
}

/** Lists every field of a document that errand really printed. A `null` shows only that the field is there. */
export function addSample(surface: Surface, subject: string, value: unknown) {
  if (value === null) {
    add(surface, subject);
  } else if (Array.isArray(value)) {
    add(surface, subject, 'gives array');
    for (const item of value) addSample(surface, `${subject}[]`, item);
  } else if (typeof value === 'object') {
    add(surface, subject, 'gives object');
    for (const [key, field] of Object.entries(value)) {
      addSample(surface, `${subject}.${TASK_ID.test(key) ? '*' : key}`, field);
    }
  } else {
    add(surface, subject, `gives ${typeof value}`);
  }
}

/** The result of MCP's `tools/list`. */
export function toolsSurface(tools): Surface {
  const surface: Surface = {};
  for (const { name, inputSchema, annotations = {}, _meta = {} } of tools) {
    const marks = Object.entries({ ...annotations, ..._meta }).map(([key, value]) => `${key} ${value}`);
    add(surface, name, ...marks);
    addSchema(surface, `${name} input`, inputSchema, 'input');
  }
  return surface;
}

export function openApiSurface({ paths, components }): Surface {
  const surface: Surface = {};
  function addWithReferences(subject: string, schema, direction: Direction) {
    addSchema(surface, subject, schema, direction, (name) => {
      const named = `${direction} ${name}`;
      if (surface[named]) return;
      add(surface, named);
      addWithReferences(named, components.schemas[name], direction);
    });
  }
  function addContent(subject: string, content, direction: Direction) {
    for (const [mediaType, { schema }] of Object.entries(content)) {
      add(surface, subject, mediaType);
      addWithReferences(subject, schema, direction);
    }
  }

  for (const [path, methods] of Object.entries(paths)) {
    for (const [method, { operationId, parameters, requestBody, responses }] of Object.entries(methods)) {
      const route = `${method.toUpperCase()} ${path}`;
      add(surface, route, `operation ${operationId}`);
      for (const { in: place, name, required, schema } of parameters) {
        addWithReferences(`${route} ${place} ${name}`, schema, 'input');
        if (required) add(surface, route, `needs ${name}`);
      }
      if (requestBody) addContent(`${route} body`, requestBody.content, 'input');
      if (requestBody?.required) add(surface, route, 'needs a body');
      for (const [status, { content }] of Object.entries(responses))
        addContent(`${route} ${status}`, content, 'output');
    }
  }
  return surface;
}
