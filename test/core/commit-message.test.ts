import { expect, test } from 'vitest';
import { commitMessage } from '../../src/core/commit-message.ts';

const message = (goal, ...answers) => commitMessage({ taskId: 'id', goal, answers, evidence: 'fixed', check: 'a\nb' });

test.for([
  ['Fix the parser.', 'Fix the parser'],
  ['Fix lib/a.js, e.g. Line 3. Then test it.', 'Fix lib/a.js, e.g. Line 3. Then test it'],
  ['Fix `parse`. Then test it.', 'Fix `parse`'],
  ['\n# Title\nDetails', 'Title'],
  ['\u001b[31mRed\u0000', 'Red\\u0000'],
  ['word '.repeat(30), `${'word '.repeat(14).trim()}…`],
])('the subject of %j', ([goal, subject]) => {
  expect(message(goal).split('\n')[0]).toBe(subject);
});

test("the body is wrapped, loses no word, and cannot pass for trailers or end a mailed patch's message", () => {
  const long = `${'many words '.repeat(20)}${'x'.repeat(90)} end`;
  const text = message('Goal', `Did:\n- ${long}\nIssues: slow`, 'Done.\n---\n\nSigned-off-by: nobody');
  expect(text.replace(/\s+/g, ' ')).toContain(`- ${long} Issues: - slow Done.`);
  expect(text.split('\n').filter((line) => line.length > 72)).toEqual([`  ${'x'.repeat(90)}`]);
  expect(text).not.toMatch(/^---/m);
  expect(text.split('\n\n').at(-1)).toMatch(/^Evidence: fixed.*\nCheck: a b\nErrand-Task: id\n$/);
});
