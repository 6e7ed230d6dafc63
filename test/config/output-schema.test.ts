import { expect, test } from 'vitest';
import { checkOutput, requireValidSchema } from '../../src/config/output-schema.ts';

const COUNT = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'], additionalProperties: false };

test.each([
  ' {"n": 1}\n',
  '```json\n{"n": 1}\n```',
  'A first try:\n```\n{"n": 0}\n```\nAnd mended:\n```json\n{"n": 1}\n```\nDone.',
  'I ran `f({` on [the file], and got {"n": 1}. See [1].',
  '```sh\nnpm test\n```\nResult: {"n": 1}',
])('finds the JSON in %j', async (answer) => {
  expect(await checkOutput(COUNT, answer)).toEqual({ value: { n: 1 } });
});

test.each([
  ['All done!', 'holds no valid JSON'],
  ['{"n": "one", "m": 2}', /additional properties \("m"\); \/n must be integer/],
  ['Here: {"wrapped": {"n": 1}}', "must have required property 'n'"],
  ['The format:\n```\n{"n": 0}\n```\nMy answer:\n```\n{"n": "unknown"}\n```', '/n must be integer'],
  ['Cut short: {"items": [{"n": 1}, {"n"', 'holds no valid JSON'],
])('%j is a problem', async (answer, problem) => {
  expect((await checkOutput(COUNT, answer)).problem).toMatch(problem);
});

test('each draft keeps its own meaning, and formats are checked', async () => {
  for (const schema of [
    { items: [{ type: 'string', format: 'date' }] },
    { $schema: 'http://json-schema.org/draft-07/schema#', items: [{ format: 'date' }] },
    { $schema: 'https://json-schema.org/draft/2019-09/schema', items: [{ format: 'date' }] },
    { $schema: 'https://json-schema.org/draft/2020-12/schema', prefixItems: [{ format: 'date' }] },
    { prefixItems: [{ $ref: '#/definitions/day' }], definitions: { day: { format: 'date' } } },
  ]) {
    expect(await checkOutput(schema, '["2024-02-29", "x"]')).toEqual({ value: ['2024-02-29', 'x'] });
    expect(await checkOutput(schema, '["soon"]')).toHaveProperty('problem');
  }
});

test('two schemas may share an $id', async () => {
  expect(await checkOutput({ $id: 'https://a.example/s', type: 'number' }, '1')).toEqual({ value: 1 });
  expect(await checkOutput({ $id: 'https://a.example/s', type: 'null' }, 'null')).toEqual({ value: null });
});

test.each([
  { type: 'strnig' },
  { required: 'n' },
  { $ref: 'other.json' },
  { $ref: '#' },
  { pattern: '(' },
  { name: 'string', age: 'number' },
  { $async: true, type: 'object' },
  { $schema: 'http://json-schema.org/draft-04/schema#' },
])('the schema %j is refused', async (schema) => {
  await expect(requireValidSchema(schema)).rejects.toMatchObject({ code: 'invalid_input' });
});
