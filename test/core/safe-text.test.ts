import fc from 'fast-check';
import { expect, test } from 'vitest';
import { patchText } from '../../src/cli/commands/worktrees.ts';
import { safeJson, safeText, safeValue } from '../../src/core/safe-text.ts';

const DRIVES_A_TERMINAL = /(?![\t\n])\p{Cc}|[\u202a-\u202e\u2066-\u2069]/u;
const hostile = fc.string({ unit: fc.constantFrom(...'\x1b[]0;2Jm\x07\\\r\n\t\b\x7f\x9b\x9d\u202e\u2066aé日😀') });

test.each([
  ['colours', '\x1b[31mred\x1b[0m', 'red'],
  ['a clipboard write', 'a\x1b]52;c;ZXZpbA==\x07b', 'ab'],
  ['a link', '\x1b]8;;http://example.com\x1b\\text\x1b]8;;\x1b\\', 'text'],
  ['an overwritten line', 'failed\rpassed\r\n', 'failed\npassed\n'],
  ['a C1 sequence', '\x9b2J', '\\u009b2J'],
  ['a bidirectional override', 'a\u202eb', 'a\\u202eb'],
  ['a sequence hidden in another', '\x1b\x1b[0m[2J', '\\u001b[2J'],
  ['ordinary text', 'naïve\t日本語 👩‍💻 שלום', 'naïve\t日本語 👩‍💻 שלום'],
])('safeText: %s', (_, text, expected) => {
  expect(safeText(text)).toBe(expected);
});

test('no text drives a terminal, and JSON keeps its value', () => {
  const property = fc.property(hostile, (text) => {
    expect(safeText(text)).not.toMatch(DRIVES_A_TERMINAL);
    expect(patchText(text, {}).text.replaceAll('\r\n', '\n')).not.toMatch(DRIVES_A_TERMINAL);
    expect(safeJson({ [text]: text })).not.toMatch(DRIVES_A_TERMINAL);
    expect(JSON.parse(safeJson({ [text]: text }))).toEqual({ [text]: text });
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('safeValue reaches keys and nested strings', () => {
  expect(safeValue({ '\x07': [{ a: '\x1b[2Jx', n: 1, none: null }] })).toEqual({
    '\\u0007': [{ a: 'x', n: 1, none: null }],
  });
});

test('a patch keeps its CRLF line ends, and shows what else is hidden in it', () => {
  expect(patchText('+a\r\n-b\r\n', {})).toEqual({ text: '+a\r\n-b\r\n', exact: true });
  expect(patchText('+rm -rf x\r+\x1b[2Kok\n', {})).toEqual({ text: '+rm -rf x\\u000d+\\u001b[2Kok\n', exact: false });
});
