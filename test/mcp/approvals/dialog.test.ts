import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { answerIn, dialogFor } from '../../../src/mcp/approvals/dialog.ts';

const approvalOf = (call) => ({
  task_id: '6cac215f0b1d93e4',
  agent: 'an agent with\na very long name',
  cwd: `/work/${'folder\u202e'.repeat(20)}`,
  call,
  asked_by: 'the rule Bash(git push:*)',
  expires_at: 0,
});
const YES = { action: 'accept', content: { answer: 'Approve this call, once' } };

test.for([
  ['git push', ['> git push']],
  ['a\u202eb\x1b[2K\r\tc\nd', ['> a\\u{202e}b\\u{1b}[2K\\u{d}\\u{9}c', '> d']],
  [`${'x'.repeat(69)} /`, [`> ${'x'.repeat(69)} ↩`, '  /']],
  ['echo ↩\n  rm -r .', ['> echo ↩', '>   rm -r .']],
  ['字'.repeat(105), [`> ${'字'.repeat(35)}↩`, `  ${'字'.repeat(35)}↩`, `  ${'字'.repeat(35)}`]],
])('a call that fits is shown whole, within what Claude Code shows: %j', ([call, rows]) => {
  const lines = dialogFor(approvalOf(call)).message.split('\n');
  expect(lines.slice(1)).toEqual(rows);
  expect(lines[0]).not.toContain('\u202e');
  for (const line of lines) expect(stringWidth(line)).toBeLessThanOrEqual(74);
  expect(answerIn(YES, approvalOf(call))).toEqual({ type: 'approve' });
});

test.for(['x'.repeat(211), 'a\nb\nc\nd', 'ls\n\n\n', `e${'\u0301'.repeat(1000)}`])(
  'a call that does not fit cannot be approved in the dialog: %#',
  (call) => {
    const { message, requestedSchema } = dialogFor(approvalOf(call));
    expect(message).toContain('errand inbox');
    expect(requestedSchema.properties.answer.enum).toEqual(['Leave it in the inbox', 'Deny it']);
    expect(answerIn(YES, approvalOf(call))).toBeUndefined();
  },
);

test('nothing that a host sends by itself is an answer', () => {
  const approval = approvalOf('git push');
  const [preselected] = dialogFor(approval).requestedSchema.properties.answer.enum;
  const responses = [
    undefined,
    { action: 'cancel' },
    { ...YES, action: 'decline' },
    { action: 'accept' },
    ...[{}, { answer: true }, { answer: preselected }].map((content) => ({ action: 'accept', content })),
  ];
  expect(responses.filter((response) => answerIn(response, approval))).toEqual([]);
});
