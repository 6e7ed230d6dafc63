import fc from 'fast-check';
import { expect, test } from 'vitest';
import { falseClaims, unmeasuredClaims } from '../../src/core/claims.ts';
import { LoopDetector } from '../../src/core/loop-detector.ts';
import { judgeAnswer, readReport } from '../../src/core/report.ts';

const REPORT = { did: ['Fixed it', 'Ran it'], found: ['A typo'], modified: ['a.ts'], issues: [] };

test.each([
  'Did: Fixed it\nRan it\nFound: A typo\nModified: a.ts\nIssues: none',
  'Sure.\r\n\r\n## What I did\r\n- Fixed it\r\n- Ran it\r\n## Findings\r\n* A typo\r\n## Files modified\r\n1. a.ts\r\n## Notes\r\nBye',
  '**Did:**\n- Fixed it\n- Ran it\n\n**Found**: A typo\n- **Modified:** a.ts\n**Could not do:** N/A\n```\nIssues: quoted\n```',
])('a report is read leniently: %j', (answer) => {
  expect(readReport(answer)).toEqual(REPORT);
});

test('a plain answer has an empty report', () => {
  expect(readReport('The answer is 4.')).toEqual({ did: [], found: [], modified: [], issues: [] });
});

test.each([
  ['', 'no_answer', 'the agent ended its turn without an answer'],
  [' \n', 'no_answer', 'the agent ended its turn without an answer'],
  ['Done.', 'completed', null],
  ['Looked.\nQUESTION: v1 or v2?\n', 'needs_input', 'v1 or v2?'],
  ['**QUESTION:** Which?\n- v1\n- v2', 'needs_input', 'Which? - v1 - v2'],
  ['BLOCKED: no network', 'gave_up', 'no network'],
  ['QUESTION:\nWhich version?', 'needs_input', 'Which version?'],
  ['QUESTION: v1 or v2?\nThanks!', 'needs_input', 'v1 or v2? Thanks!'],
  ['BLOCKED: no db\n\nDid: looked\nIssues: could not connect', 'gave_up', 'no db'],
  ['BLOCKED: no db\nI tried twice.', 'gave_up', 'no db I tried twice.'],
  ['Issues:\n- BLOCKED: no db access', 'gave_up', 'no db access'],
  ['- BLOCKED: no db', 'gave_up', 'no db'],
  ['Did:\n- looked\n- **QUESTION:** v1 or v2?', 'needs_input', 'v1 or v2?'],
  ['Found:\n- BLOCKED: is logged twice', 'completed', null],
  ['I looked twice — BLOCKED: no db', 'gave_up', 'no db'],
  ['Issues: BLOCKED: no db', 'gave_up', 'no db'],
  ['I could not. BLOCKED: no db', 'gave_up', 'no db'],
  ['It printed:\n```\nrefused\nBLOCKED: no db', 'gave_up', 'no db'],
  ['Did: all\nBLOCKED:\n- none', 'completed', null],
  ['Tickets:\n- DONE: login\n- BLOCKED: billing', 'completed', null],
  ['The log says "BLOCKED: by firewall".', 'completed', null],
  [`The log has\nBLOCKED: by firewall\n${'That rule is now gone. '.repeat(15)}`, 'completed', null],
  ['Did: all\nBLOCKED: none', 'completed', null],
  ['QUESTION: what is 2 + 2?\nIt is 4.', 'completed', null],
  ['The log ends:\n```\nBLOCKED: by firewall\n```', 'completed', null],
])('%j ends as %s', (answer, reason, error) => {
  expect(judgeAnswer(answer)).toEqual({ reason, error });
});

const claims = (text, measured = {}) =>
  falseClaims({ text, filesModified: [], filesMaybeModified: [], toolCalls: 1, ...measured }, []);

test('claims that the measurements contradict get warnings', () => {
  expect(claims('I edited `src/a.ts` and ran the tests.', { toolCalls: 0 })).toEqual([
    expect.stringContaining('src/a.ts'),
    expect.stringContaining('no tool call'),
  ]);
  expect(claims('Modified:\n- a.ts\n- b.ts (new)', { filesModified: ['src/a.ts'] })).toEqual([
    expect.stringMatching(/changes to b\.ts,/),
  ]);
});

test('a claimed file keeps its path, relative or absolute', () => {
  const text = 'I created /app/a.ts.\nModified:\n- dist/b.js\n- /app/a.ts';
  expect(unmeasuredClaims({ text, filesModified: [], filesMaybeModified: [] })).toEqual(['/app/a.ts', 'dist/b.js']);
});

test.each([
  'The last commit changed a.ts.',
  'I have not modified a.ts.',
  'Modified: none',
  'I fixed parse.call() there.',
])('%j claims nothing', (text) => expect(claims(text)).toEqual([]));

test('any text can be read as an answer', () => {
  const piece = fc.constantFrom(
    'Did:',
    '## ',
    '**',
    '\n',
    '\r\n',
    '```',
    '- ',
    'QUESTION:',
    'I edited ',
    'a/',
    '.ts',
    ' ',
  );
  const text = fc
    .array(fc.oneof(piece, fc.string({ unit: 'binary' })), { maxLength: 40 })
    .map((parts) => parts.join(''));
  const property = fc.property(text, (answer) => {
    for (const item of Object.values(readReport(answer)).flat()) expect(answer).toContain(item);
    expect(judgeAnswer(answer).reason === 'no_answer').toBe(answer.trim() === '');
    expect(claims(answer).length).toBeLessThan(3);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

const verdicts = (calls) => {
  const detector = new LoopDetector();
  return [...calls].map((call) => detector.see(call, 'same')?.[0] ?? '.').join('');
};

test('a repeated call gets one warning and is then ended, and so does a short cycle', () => {
  expect(verdicts('aaaaaaaa')).toBe('...w...e');
  expect(verdicts('abababababababab')).toBe('.......w.......e');
});

test('the same call between new ones is no loop', () => {
  expect(verdicts('atbtctdtetftgthtitjt')).toBe('.'.repeat(20));
});
