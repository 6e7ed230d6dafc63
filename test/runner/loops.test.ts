import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { watchForLoops } from '../../src/runner/attempt/monitors.ts';

const shell = (command, traits = {}) => ({ name: 'terminal', input: { command }, ...traits });
const titled = (title, traits = {}) => ({ name: 'tool', input: { title }, ...traits });

/** Plays a cycle of calls twenty times. Each call takes `ms`, of which it spends `cpuMs` computing. */
async function reactionsTo(...cycle) {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  const reactions = new Set();
  let totalCpuMs = 0;
  const observe = watchForLoops({
    probes: { toolCpuMs: async () => totalCpuMs },
    tellAgent: () => reactions.add('told'),
    warn: () => {},
    end: ({ reason }) => reactions.add(reason),
    onToolCallFinished: () => {},
  });
  for (const { ms = 10, cpuMs = 0, effect = 'any', output = 'same', ...call } of Array(20).fill(cycle).flat()) {
    observe({ type: 'tool_start', id: '1', effect, ...call });
    vi.advanceTimersByTime(ms);
    totalCpuMs += cpuMs;
    observe({ type: 'tool_end', id: '1', output, failed: false });
    await setImmediate();
  }
  return [...reactions];
}

test.for([
  ['a quick command', shell('echo same')],
  ['a command that only mentions sleep', shell('grep sleep a.sh')],
  ['a slow command that computes', shell('npm test', { ms: 3000, cpuMs: 2500 })],
  ['a slow search', { name: 'web_search', input: { query: 'a' }, effect: 'none', ms: 2000 }],
  ['a read of one long text, with unseen arguments', titled('read: a', { effect: 'none', output: 'a'.repeat(500) })],
])('repeating %s is a loop', async ([, call]) => {
  expect(await reactionsTo(call)).toEqual(['told', 'looping']);
});

test.for([
  ['a sleep', shell('sleep 0.2; echo pending', { ms: 200 })],
  ['a slow command that idles', shell('./poll', { ms: 1000, cpuMs: 50 })],
  ['a wait and then a look', shell('./pause', { ms: 1000 }), { name: 'read_file', input: { path: 'log' } }],
  ["a server's slow tool", { name: 'mcp__ci__await', input: {}, ms: 1000 }],
  ['an edit with unseen arguments', titled('patch: a', { output: '' })],
  ['an unseen edit and then a test', titled('patch: a'), shell('npm test')],
  ['a search with unseen arguments', titled('search', { effect: 'none', output: 'No matches' })],
])('repeating %s is no loop, and gets no warning', async ([, ...cycle]) => {
  expect(await reactionsTo(...cycle)).toEqual([]);
});
