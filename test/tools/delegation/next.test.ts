import { expect, test } from 'vitest';
import { shellQuote } from '../../../src/core/text.ts';
import { nextFields } from '../../../src/tools/delegation/next.ts';

const FORMAT = { callFor: (action, fields) => ({ action, ...fields }) };
const CHECK = `test "$(cat a)" = 'b c' && true`;

test.for([
  ['errand resume 0123abcd "YOUR ANSWER"', { action: 'resume', id: '0123abcd', message: 'YOUR ANSWER' }],
  ['errand resume 01234567 --max-cost-usd 0.5', { action: 'resume', id: '01234567', max_cost_usd: 0.5 }],
  ['errand resume 0123abcd --ceiling 8h', { action: 'resume', id: '0123abcd', ceiling: '8h' }],
  [
    `errand land a b --resolve --branch 'x/y' --verify ${shellQuote(CHECK)}`,
    { action: 'land', ids: ['a', 'b'], resolve: true, branch: 'x/y', verify: CHECK },
  ],
  ['errand diff a && errand merge a', { action: 'diff', id: 'a' }, { action: 'merge', id: 'a' }],
  ["git apply '/a  b' && errand inbox --dismiss a", "git apply '/a  b'", { action: 'dismiss', ids: ['a'] }],
])('%s', ([command, next, after_that]) => {
  expect(nextFields(command, FORMAT)).toEqual({ next, after_that });
});
