import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseArguments } from '../../../src/drivers/builtin/lenient-json.ts';

test.each([
  ['', {}],
  ['null', {}],
  ['"{\\"a\\":1}"', { a: 1 }],
  ['```json\n{"a":1}\n```', { a: 1 }],
  ['{"a":[1,2,],"b":",}",}', { a: [1, 2], b: ',}' }],
  ['{"code":"one\n\ttwo \\"2\\""}', { code: 'one\n\ttwo "2"' }],
  [
    `{'a': 'it\\'s "so", True: {,}', 'b': [True, None], c: "don't"}`,
    { a: `it's "so", True: {,}`, b: [true, null], c: "don't" },
  ],
])('%j has one reading', (text, value) => {
  expect(parseArguments(text)).toEqual(value);
});

test.each(['{"path":"a', "{'path':'a", "{'a': 'it's'}", '{"a":1}{"a":2}', '"ls -l"', '7'])(
  '%j is not guessed at',
  (text) => {
    expect(() => parseArguments(text)).toThrow();
  },
);

test('a repair changes no value, and no cut-off call is completed', () => {
  const objects = fc.dictionary(fc.string(), fc.jsonValue(), { minKeys: 1 }).map((value) => JSON.stringify(value));
  const property = fc.property(objects, fc.nat(), (json, at) => {
    expect(parseArguments(`${json.slice(0, -1)},}`)).toEqual(JSON.parse(json));
    expect(() => parseArguments(json.slice(0, 1 + (at % (json.length - 1))))).toThrow();
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
