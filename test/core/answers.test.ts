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
  [
    'QUESTION: Which database?\nThere are two in the settings.',
    'needs_input',
    'Which database? There are two in the settings.',
  ],
  ['QUESTION: Which database?\nIt is unclear.', 'needs_input', 'Which database? It is unclear.'],
  ['QUESTION: Which?\nA: v1\nB: v2', 'needs_input', 'Which? A: v1 B: v2'],
  [`Did: read the log\nBLOCKED: no db\n${'I tried. '.repeat(99)}`, 'gave_up', expect.stringMatching(/^no db I tried/)],
  ['I cannot go on:\nBLOCKED: no db\nIt is down.', 'gave_up', 'no db It is down.'],
  ['I looked. BLOCKED: no db\nIt is down.', 'gave_up', 'no db It is down.'],
  ['- BLOCKED: no db\nIt is down.', 'gave_up', 'no db It is down.'],
  ['BLOCKED: no files found', 'gave_up', 'no files found'],
  ['BLOCKED: None of the keys work', 'gave_up', 'None of the keys work'],
  ['BLOCKED: 403', 'gave_up', '403'],
  ['BLOCKED: no db\nQUESTION: none', 'gave_up', 'no db QUESTION: none'],
  ['{"count":0}\nBLOCKED: no db', 'gave_up', 'no db'],
  ['Did: all\nBLOCKED: None. It all works.', 'completed', null],
  ['QUESTION: How do I log in?\nANSWER: With a key.', 'completed', null],
  ['OPEN: 3\nBLOCKED: 1', 'completed', null],
  ['From the ticket:\n> BLOCKED: by legal\nThat is over.', 'completed', null],
  ['It now prints `Refused. BLOCKED: by rule 4`', 'completed', null],
  ['{"note":"Three tickets are open. BLOCKED: 1"}', 'completed', null],
  ['Here it is: {"note":"A 5\\" disk, QUESTION: 1"}', 'completed', null],
  ['The log ends:\n```\nBLOCKED: by firewall\n```', 'completed', null],
])('%j ends as %s', (answer, reason, error) => {
  expect(judgeAnswer(answer)).toEqual({ reason, error });
});

const CALL = '{"name": "read_file", "arguments": {"path": "a"}}';

test.each([
  "{'name': 'search_files', 'arguments': {'pattern': 'a'}}",
  `${CALL}\n${CALL}`,
  `\`\`\`json\n[${CALL}]\n\`\`\``,
  '{"arguments": {"command": "ls"}, "name": "Bash"}',
  '{"type": "function", "function": {"name": "WebFetch", "arguments": "{}"}}',
  `Let me look.\n<tool_call>\n${CALL}\n</tool_call>`,
  `[TOOL_CALLS][${CALL}]`,
  '<function=bash>\n<parameter=command>ls</parameter>\n</function>',
])('a tool call written as text is no answer: %j', (answer) => {
  expect(judgeAnswer(answer)).toEqual({ reason: 'no_answer', error: expect.stringContaining('written as text') });
});

test.each([
  '{"name": "Alice", "arguments": {"for": 2}}',
  '{"name": "read_file", "parameters": {"type": "object"}}',
  `The model sent ${CALL}`,
  `${CALL}\nThat is the call that fails.`,
  `It sends \`<tool_call>${CALL}</tool_call>\` (see the log)`,
])('text about a tool call is an answer: %j', (answer) => {
  expect(judgeAnswer(answer).reason).toBe('completed');
});

test('with an output schema, any JSON value is an answer, and a marker or a marked call is not', () => {
  const reasonOf = (answer) => judgeAnswer(answer, { expectsJson: true }).reason;
  const huge = JSON.stringify({ note: `${'a'.repeat(300_000)}. BLOCKED: 1` });
  expect([CALL, huge, 'BLOCKED: no db', `<tool_call>${CALL}`].map(reasonOf)).toEqual([
    'completed',
    'completed',
    'gave_up',
    'no_answer',
  ]);
});

const claims = (text, measured = {}, files = []) =>
  falseClaims({ text, filesModified: [], filesMaybeModified: [], toolCalls: 1, ...measured }, [], (path) =>
    files.includes(path),
  );

test.each([
  ['a/index.ts', 'b/index.ts', [], 1],
  ['a/index.ts', 'data/index.ts', [], 1],
  ['/app/a/index.ts', 'b/index.ts', [], 1],
  ['a/index.ts', 'index.ts', ['a/index.ts'], 1],
  ['App.js', 'b.js', ['App.js'], 1],
  ['src/App.js', 'b.js', [], 1],
  ['a/index.ts', 'index.ts', [], 0],
  ['./a/index.ts', 'src/a/index.ts', [], 0],
  ['/app/a/index.ts', 'a/index.ts', ['/app/a/index.ts'], 0],
  ['packages/b/index.ts', '../b/index.ts', [], 0],
])('a claim of %s when %s changed, in a folder with %j, gets %i warnings', (claimed, changed, files, count) => {
  expect(claims(`I edited ${claimed}.`, { filesModified: [changed] }, files)).toHaveLength(count);
});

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
  'I updated Node.js to 22.',
  'Fixed a bug in React/Next.js routing.',
  'Modified:\n- node.js version',
  'I changed `user.name` and updated example.com.',
  'The commit added a test and changed a.ts.',
  'Its log:\n```\nUpdated a.ts\n```',
  'I wrote probe.js to check, and deleted it.',
  'Modified:\n- a.ts (unchanged)',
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
