import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDocuments, parseJson } from '../../src/config/documents/parse.ts';
import { decodeDocument } from '../../src/config/encoding.ts';
import { jsonCandidates } from '../../src/config/output-schema.ts';
import { InputPosition } from '../../src/config/reading/values.ts';
import { readAskCall, readDelegateCall, readDelegateRequest } from '../../src/config/requests.ts';
import { projectSettings, userSettings } from '../../src/config/settings-file.ts';
import { parseDuration } from '../../src/core/duration.ts';
import { ErrandError } from '../../src/core/errors.ts';
import { ALL_SETTINGS } from '../../src/core/settings/lists.ts';

const RUNS = { seed: 20_240_229, numRuns: Number(process.env.FUZZ_RUNS ?? 600) };
const STRICT = new InputPosition({ code: 'invalid_input' });
const KEYS = [
  ...ALL_SETTINGS.filter(({ group }) => !['work', 'agent', 'file'].includes(group)).map(({ name }) => name),
  ...'goal tasks after name context address message agents command mcp_servers url env __proto__ toString'.split(' '),
];

/** Gives what `read` gave, or `undefined` for a refusal. Anything else that it throws fails the test. */
async function refusedOr(read) {
  try {
    return await read();
  } catch (error) {
    if (error instanceof ErrandError) return undefined;
    throw error;
  }
}

const { value: plausible } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom('a', 'read', '5m', '3', 'true', '[', '{"goal":"a"}', 'http://a', '', null, 2, -1, 0.5, true),
    fc.anything({ maxDepth: 1, withBigInt: true, withNullPrototype: true, withSparseArray: true }),
    fc.array(tie('value'), { maxLength: 3 }),
    fc.dictionary(fc.constantFrom(...KEYS), tie('value'), { maxKeys: 3 }),
  ),
}));
const call = fc.dictionary(fc.constantFrom(...KEYS), plausible, { maxKeys: 2 }).map((more) => ({ goal: 'a', ...more }));

const pieces = [
  '{',
  '}',
  '[',
  ']',
  '"',
  "'",
  ':',
  ': ',
  ',',
  '\n',
  '  ',
  '\t',
  '- ',
  '#',
  '//',
  '/*',
  '*/',
  '\\',
  '|',
  '? ',
];
const words = [
  '"goal"',
  'goal',
  'tasks',
  '&a ',
  '*a',
  '<<',
  '!',
  '!!set ',
  '!!binary ',
  '---',
  '%YAML ',
  '1e9',
  'null',
  'é',
];
const soup = fc
  .array(fc.constantFrom(...pieces, ...words), { maxLength: 25, size: 'max' })
  .map((parts) => parts.join(''));

test('the JSON parser agrees with JSON.parse on all valid JSON', () => {
  const agrees = (json) => expect(parseJson(json).map(({ value }) => value)).toEqual([JSON.parse(json)]);
  fc.assert(
    fc.property(fc.json({ stringUnit: 'binary' }), (json) => void agrees(json)),
    RUNS,
  );
});

test('any text is a batch or a refusal', async () => {
  const read = async (text, name) => {
    for (const { value, lineOf } of await parseDocuments(text, name, 'invalid_input')) {
      readDelegateRequest(value, new InputPosition({ code: 'invalid_input', file: { name, lineOf } }));
    }
  };
  const property = fc.asyncProperty(soup, async (text) => {
    for (const name of ['a.json', 'a.yaml']) await refusedOr(() => read(text, name));
    await refusedOr(() => parseDuration(text, 'a'));
    expect(jsonCandidates(text)).toBeInstanceOf(Array);
  });
  await fc.assert(property, RUNS);
});

test('any bytes are text or a refusal', async () => {
  const property = fc.asyncProperty(fc.uint8Array(), async (bytes) => {
    expect((await refusedOr(() => decodeDocument(Buffer.from(bytes), 'a'))) ?? '').not.toMatch(/[\r\0]/);
  });
  await fc.assert(property, RUNS);
});

test('any value is settings or a refusal', async () => {
  const property = fc.asyncProperty(plausible, async (value) => {
    for (const read of [projectSettings, userSettings]) {
      await refusedOr(() => read(value, STRICT));
      await refusedOr(() => read({ agents: { a: value } }, STRICT));
    }
    await refusedOr(() => readAskCall(value));
  });
  await fc.assert(property, RUNS);
});

test('a tool call is refused, or comes out as a request that the strict reader leaves unchanged', async () => {
  const property = fc.asyncProperty(fc.oneof(call, fc.record({ tasks: fc.array(call) }), plausible), async (raw) => {
    const request = await refusedOr(() => readDelegateCall(raw));
    if (request) expect(readDelegateRequest(request, STRICT)).toEqual(request);
  });
  await fc.assert(property, RUNS);
});
