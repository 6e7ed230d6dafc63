import { expect, test } from 'vitest';
import { AwakeTimeClock } from '../../src/core/clock.ts';
import { Watchdog } from '../../src/core/watchdog.ts';

const LIMITS = { inactivity: 10_000, tool_inactivity: 30_000, ceiling: 600_000, startup: 5000 };
const TOOL = { type: 'tool_start', id: '1', name: 'terminal', input: {}, effect: 'any' };

/** Ticks as the runner does. `each` may feed events, and `probes` gives the readings at a time. */
function run({ each = () => {}, probes = () => ({}), ready = true, limits = {} } = {}) {
  const watchdog = new Watchdog({ ...LIMITS, ...limits }, 'Plugin/Main', 0);
  if (ready) watchdog.begin('its prompt being sent', 0);
  for (let now = 0; ; now += 100) {
    const event = each(now, watchdog);
    if (event) watchdog.observe(event, now);
    const verdict = watchdog.check(now);
    if (verdict === 'probe') watchdog.read(probes(now), now);
    else if (verdict) return { ...verdict, at: now };
  }
}

test('silence ends a task one window after its last event, and the error says what that was', () => {
  const { reason, error, at } = run({ each: (now) => now <= 50_000 && { type: 'text', text: 'a' } });
  expect({ reason, at }).toEqual({ reason: 'inactivity', at: 60_100 });
  expect(error).toBe('no sign of life from Plugin/Main for 10s; last seen: text, 50s into the task');
});

test.each([
  { type: 'text', text: 'a' },
  { type: 'reasoning', text: 'a' },
  { type: 'working', what: 'tool arguments' },
  { type: 'message_end' },
  { type: 'tool_output', id: '1', text: 'a' },
  { type: 'tool_end', id: '1', output: '', failed: false },
])('$type keeps a task alive up to its ceiling', (event) => {
  expect(run({ each: (now) => now % 9000 === 0 && event })).toMatchObject({ reason: 'ceiling_active', at: 600_000 });
});

test.each([
  { type: 'retry', text: 'Reconnecting' },
  { type: 'usage', input: 1 },
  { type: 'session', session: 1 },
  { type: 'warning', text: 'a' },
  { type: 'text_void' },
])('$type keeps nothing alive', (event) => {
  expect(run({ each: () => event })).toMatchObject({ reason: 'inactivity', at: 10_100 });
});

test('an open tool call has the longer window, and is named', () => {
  const { at, error } = run({ each: (now) => now === 0 && TOOL });
  expect(at).toBe(30_100);
  expect(error).toContain('while its tool terminal was running');
});

test('a hung command is quoted, and background jobs count only while a call may be waiting for them', () => {
  const call = (name, input) => ({ ...TOOL, name, input });
  const { error } = run({ each: (now) => now === 0 && call('terminal', { command: 'cat\nfifo' }) });
  expect(error).toContain('while its tool terminal was running `cat fifo`;');

  function openCommandsOf(...calls) {
    let now = 7;
    const watchdog = new Watchdog(LIMITS, 'Plugin/Main', 0, () => now++);
    for (const [id, each] of calls.entries()) watchdog.observe({ ...each, id }, 0);
    return watchdog.openCommands;
  }
  const hung = call('Bash', { command: 'echo please wait; ./wait-for-it' });
  expect(openCommandsOf(hung, hung)).toEqual({ since: 7, count: 2 });
  const job = call('Bash', { command: 'make', run_in_background: true });
  expect([openCommandsOf(job), openCommandsOf(job, hung)]).toEqual([undefined, { since: 8, count: 1 }]);
  expect(openCommandsOf(call('Bash', { command: 'cd a && wait $pid' }))).toBeUndefined();
  expect(openCommandsOf(hung, call('TaskOutput', { task_id: 'a' }))).toBeUndefined();
  expect(openCommandsOf(call('mcp__db__run', { command: 'VACUUM' }))).toBeUndefined();
});

test('a tool lives while it uses more than 1% of a core', () => {
  const using = (share) => run({ each: (now) => now === 0 && TOOL, probes: (now) => ({ toolCpuMs: now * share }) });
  expect(using(0.02).reason).toBe('ceiling_active');
  expect(using(0.005).reason).toBe('inactivity');
});

test('a growing transcript re-arms the window', () => {
  const { at, error } = run({ probes: (now) => ({ transcriptSize: Math.floor(Math.min(now, 45_000) / 9000) }) });
  expect(at).toBeGreaterThan(55_000);
  expect(at).toBeLessThan(56_500);
  expect(error).toContain('growth of its transcript');
});

test('the transcript entry of the last event does not earn a second window', () => {
  const each = (now) => now === 5000 && { type: 'message_end' };
  expect(run({ each, probes: (now) => ({ transcriptSize: now > 5200 ? 1 : 0 }) }).at).toBe(15_100);
});

test("errand's own back-off pauses the window", () => {
  expect(run({ each: (now) => now === 2000 && { type: 'backoff', ms: 20_000, text: '429' } }).at).toBe(30_100);
});

test('a wait for another task counts as life, and the window starts over after it', () => {
  const each = (now, watchdog) => void (now % 100_000 === 0 && now <= 100_000 && watchdog.waiting(now ? -1 : 1, now));
  expect(run({ each }).at).toBe(110_100);
});

test('a compaction may be silent, within a bound of its own', () => {
  expect(run({ each: (now) => now === 0 && { type: 'compaction', state: 'started' } }).at).toBe(30_100);
});

test('a handshake is bound by startup, however short the window', () => {
  expect(run({ ready: false, limits: { inactivity: 500 } })).toMatchObject({ reason: 'launch_error', at: 5000 });
});

test('the clock stands still while the machine sleeps, and when it is set back', () => {
  const readings = [0, 100, 200, 3_600_000, 3_600_100, 50, 150];
  const clock = new AwakeTimeClock(() => readings.shift());
  expect(Array.from({ length: 6 }, () => clock.now())).toEqual([100, 200, 200, 300, 300, 400]);
});
