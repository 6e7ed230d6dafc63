import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { workstateLines } from '../../src/cli/commands/projects.ts';
import { painterFor } from '../../src/cli/terminal.ts';
import { outcomeReport } from '../../src/cli/views/outcomes.ts';
import { liveTree, taskTable } from '../../src/cli/views/tasks.ts';
import { TranscriptFormatter } from '../../src/cli/views/transcript.ts';

const NOW = 100_000;
const plain = (_, text) => text;
const screenOf = (columns = Infinity, rows = Infinity) => ({ columns, rows, paint: plain, width: stringWidth });

function task(id, fields = {}) {
  return {
    task_id: id.padEnd(12, '0'),
    parent_id: null,
    name: null,
    address: null,
    goal: `Goal ${id}`,
    agent: 'builtin',
    status: 'running',
    exit_reason: null,
    phase: 'tool',
    step: 'terminal: npm test',
    last_sign: 'tool output',
    quiet_seconds: 3.7,
    window_seconds: 600,
    tokens: { input: 5000, output: 500 },
    created_at: NOW - 12_000,
    started_at: NOW - 12_000,
    ended_at: null,
    ...fields,
  };
}

const under = (parent) => ({ parent_id: parent.padEnd(12, '0') });
const ended = (status, exit_reason = status) => ({ status, exit_reason, quiet_seconds: null, ended_at: NOW - 2000 });

test('ps draws each task under its parent, with its last sign of life', () => {
  const tasks = [
    task('a'),
    task('b', under('a')),
    task('c', { ...under('a'), ...ended('timeout', 'inactivity') }),
    task('d', { ...under('b'), address: 'Plugin/Main' }),
  ];
  expect(taskTable(tasks, screenOf(), NOW)).toEqual([
    'ID        STATUS   TASK                       STEP                LAST SIGN OF LIFE    AGENT    TIME',
    'a0000000  running  Goal a                     terminal: npm test  3s ago, tool output  builtin   12s',
    'b0000000  running  ├─ Goal b                  terminal: npm test  3s ago, tool output  builtin   12s',
    'd0000000  running  │  └─ Plugin/Main: Goal d  terminal: npm test  3s ago, tool output  builtin   12s',
    'c0000000  timeout  └─ Goal c                  inactivity                               builtin   10s',
  ]);
});

test.each([
  [120, 40],
  [80, 24],
  [56, 8],
])('the live tree of 1,000 tasks fits %i columns and %i rows, and shows what matters', (columns, rows) => {
  const goal = '日本語のとても長い目標 '.repeat(10);
  const tasks = [
    task('lead'),
    ...Array.from({ length: 997 }, (_, index) => task(`${index}x`, { ...under('lead'), ...ended('completed'), goal })),
    task('bad', { ...under('lead'), ...ended('failed', 'looping') }),
    task('busy', under('lead')),
  ];
  const lines = liveTree(tasks, screenOf(columns, rows), NOW);
  expect(lines.length).toBeLessThan(rows);
  expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(columns);
  expect(lines[0]).toContain('Goal lead');
  expect(lines.slice(-4)).toEqual([
    expect.stringMatching(/├─ ✗ Goal bad +failed \(looping\)/),
    expect.stringMatching(/└─ . Goal busy +terminal: npm te.* 3s ago/),
    `… and ${1002 - lines.length} more`,
    expect.stringMatching(/^2 running, 997 completed, 1 failed · 5.5M tokens/),
  ]);
});

test("the live tree makes an agent's text harmless", () => {
  const [line] = liveTree([task('a', { step: 'terminal: \x1b[2Jclear\r\nmore' })], screenOf(120, 24), NOW);
  expect(line).toContain('terminal: clear more');
});

test("an agent's text cannot pass for a status line", () => {
  const outcome = {
    task_id: 'abcdef0123',
    status: 'failed',
    exit_reason: 'verify_failed',
    error: 'The check failed.\n✓ completed',
    summary: 'Done.\n\n✓ completed  All of it',
    files_modified: ['a.ts'],
    warnings: [],
    denied: [],
    agent: 'codex',
    model: null,
    tool_calls: null,
    tokens: null,
    cost_usd: null,
    duration_seconds: 1.5,
    verify: { command: 'npm test', passed: false, output: '1 failing\n' },
  };
  expect(outcomeReport({ results: [outcome], titles: { abcdef0123: 'Fix it' } }, screenOf())).toEqual([
    '✗ failed (verify_failed)  Fix it',
    '  abcdef01 · codex · 1.5s',
    '  Done.',
    '',
    '  ✓ completed  All of it',
    '  Error:     The check failed.',
    '             ✓ completed',
    '  Modified:  a.ts',
    '  Verify:    failed: npm test',
    '             1 failing',
  ]);
});

test("a failed check's output is shown once, and a question is not called an error", () => {
  const shown = (fields) => {
    const figures = { model: null, tool_calls: null, tokens: null, cost_usd: null, duration_seconds: null };
    const lists = { files_modified: [], warnings: [], denied: [] };
    const outcome = { task_id: 'abcdef0123', agent: 'codex', summary: '', ...figures, ...lists, ...fields };
    return outcomeReport({ results: [outcome], titles: {} }, screenOf()).slice(2);
  };
  const failed = {
    status: 'failed',
    exit_reason: 'verify_failed',
    error: '`npm test` failed after 2 rounds of mending:\n1 failing\n',
    verify: { command: 'npm test', passed: false, output: '1 failing\n' },
  };
  expect(shown(failed)).toEqual([
    '  Error:     `npm test` failed after 2 rounds of mending',
    '  Verify:    failed: npm test',
    '             1 failing',
  ]);
  expect(shown({ ...failed, outdated_evidence: { was: 'failed', files: ['a.ts'] } })).toContain(
    '             1 failing',
  );
  expect(shown({ status: 'blocked', exit_reason: 'needs_input', error: 'Which one?' })).toEqual([
    '  Question:  Which one?',
  ]);
});

test('a workstate gives the kind of work, the task and the reason', () => {
  const idle = { description: null, state: 'idle', kind: null, task_id: null, message: null, queued: 0 };
  const message = 'no sign of life from UnityPlugin/Main for 10m';
  const agents = [
    { ...idle, address: 'UnityPlugin/Main', state: 'failed', kind: 'ask', task_id: '4c3d6b38aaaa', message },
    { ...idle, address: 'Tool/Main', state: 'working', kind: 'delegate', task_id: '0123456789', queued: 2 },
    { ...idle, address: 'Tool/docs' },
  ];
  expect(workstateLines({ agents }, screenOf())).toEqual([
    `UnityPlugin/Main  failed / ask / 4c3d6b38: ${message}`,
    'Tool/Main         working / delegate / 01234567 (2 queued)',
    'Tool/docs         idle',
  ]);
});

test('a transcript joins streamed text, and shows streamed output once', () => {
  const transcript = new TranscriptFormatter(plain, { showIds: false });
  const entries = [
    { type: 'text', text: 'Let me ' },
    { type: 'text', text: 'look.\nNow.' },
    { type: 'tool_start', id: '1', name: 'terminal', input: { command: 'ls' } },
    { type: 'tool_output', id: '1', text: 'a\n' },
    { type: 'tool_output', id: '1', text: 'b\n' },
    { type: 'tool_end', id: '1', output: 'a\nb\n', failed: false },
    { type: 'ended', status: 'timeout', exit_reason: 'inactivity', error: 'Silent for 10m.' },
  ];
  const at = new Date(2030, 0, 1, 9, 5, 7).getTime();
  expect(
    entries
      .map((entry) => transcript.add({ ...entry, task_id: 't', at }))
      .join('')
      .split('\n'),
  ).toEqual([
    '09:05:07 agent     Let me look.',
    '                   Now.',
    '09:05:07 tool      terminal {"command":"ls"}',
    '09:05:07 output    a',
    '                   b',
    '09:05:07 ended     timeout (inactivity): Silent for 10m.',
    '',
  ]);
});

test.each([
  [true, {}, '\x1b[31mx\x1b[39m'],
  [true, { NO_COLOR: '1' }, 'x'],
  [true, { TERM: 'dumb' }, 'x'],
  [false, {}, 'x'],
])('colour on a terminal (%s) with %j', (isTTY, env, expected) => {
  expect(painterFor({ isTTY }, env)('red', 'x')).toBe(expected);
});
