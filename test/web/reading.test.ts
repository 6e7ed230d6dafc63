import { expect } from 'vitest';
import { withEntries } from '../../web/model/blocks.ts';
import { displayStateOf } from '../../web/model/display-state.ts';
import { readPatch } from '../../web/model/patch.ts';
import { test } from '../support/test.ts';

test("git's patch is read file by file, whatever the files hold or are called", ({ world }) => {
  const lookalike = 'diff --git a/x b/x\n@@ -1 +1 @@\n++ b/x\n';
  world.repository({ 'a b/c.txt': 'one\r\n-- two\r\n', gone: 'x\n', old: 'kept\n' });
  world.write('a b/c.txt', 'one\r\nlast');
  world.write('é"\t', '');
  world.write('image', '\0');
  world.write('patch', lookalike);
  world.git(['rm', '-q', 'gone']);
  world.git(['mv', 'old', 'renamed']);
  world.git(['add', '-A']);

  const changed = readPatch(world.git(['diff', '--cached'])).map(({ path, change, lines }) => [
    `${change} ${path}`,
    lines.filter(({ kind }) => kind !== 'note').map(({ kind, number, text }) => `${number} ${kind} ${text}`),
  ]);
  expect(Object.fromEntries(changed)).toEqual({
    'changed a b/c.txt': ['1 same one', '2 removed -- two', '2 added last'],
    'deleted gone': ['1 removed x'],
    'added image': [],
    'added é"\t': [],
    'added patch': ['1 added diff --git a/x b/x', '2 added @@ -1 +1 @@', '3 added ++ b/x'],
    'renamed renamed': [],
  });
});

test('a transcript reads the same however its entries arrive, without the text that a retry withdrew', () => {
  const entries = [
    { type: 'text', text: 'Kept' },
    { type: 'tool_start', id: 'a', name: 'terminal', input: {} },
    { type: 'tool_start', id: 'b', name: 'read_file', input: {} },
    { type: 'tool_output', id: 'a', text: 'so far' },
    { type: 'tool_end', id: 'b', output: 'read', failed: false },
    { type: 'reasoning', text: 'Lost' },
    { type: 'text', text: 'Lost too' },
    { type: 'text_void' },
    { type: 'text', text: 'Said ' },
    { type: 'text', text: 'again' },
  ].map((entry, seq) => ({ ...entry, seq, at: 0 }));
  const whole = withEntries([], entries);
  expect(whole.map(({ text, output }) => text ?? output)).toEqual(['Kept', 'so far', 'read', 'Said again']);
  for (const { seq } of entries) {
    expect(withEntries(withEntries([], entries.slice(0, seq)), entries.slice(seq))).toEqual(whole);
  }
});

test.for([
  ['thinking', 24, 'working'],
  ['thinking', 25, 'quiet'],
  ['tool', 50, 'stuck'],
  ['backoff', 49, 'waiting'],
  ['waiting', 99, 'waiting'],
  ['queued', 99, 'queued'],
])('a running task in the phase %s, silent for %d percent of its window, is %s', ([phase, quiet_seconds, state]) => {
  expect(displayStateOf({ status: 'running', phase, quiet_seconds, window_seconds: 100 })).toBe(state);
});
