import { expect, test } from 'vitest';
import { defaultLongestWait, HostTimeoutEstimator, hostByClientName } from '../../src/mcp/hosts.ts';

const waitsOf = (patience) => Array.from({ length: 12 }, () => patience.nextWait(270_000));

test.each([
  ['claude-code', 'claude', 1800],
  ['codex-mcp-client', 'codex', 300],
  ['gemini-cli-mcp-client', 'gemini', 600],
  ['opencode', 'opencode', 60],
  ['some-editor', undefined, 60],
])('%s is waited for nearly as long as it bears without progress', (name, host, timeoutSeconds) => {
  expect(hostByClientName(name)).toBe(host);
  expect(defaultLongestWait(host, false) / 1000).toBeLessThan(timeoutSeconds);
  expect(defaultLongestWait(host, false) / 1000).toBeGreaterThanOrEqual(timeoutSeconds * 0.75);
});

test('progress carries OpenCode further', () => {
  expect(defaultLongestWait('opencode', true)).toBe(defaultLongestWait('claude', true));
});

test('one call given up shortens a few waits, since it may have been Esc', () => {
  const patience = new HostTimeoutEstimator();
  patience.gaveUp(0, 8000);
  expect(waitsOf(patience)).toEqual([...Array(10).fill(4000), 270_000, 270_000]);
  patience.gaveUp(100_000, 200_000);
  expect(waitsOf(patience).at(-1)).toBe(270_000);
});

test('a second one after about the same time is a timeout, and holds for good', () => {
  const patience = new HostTimeoutEstimator();
  patience.gaveUp(0, 8000);
  waitsOf(patience);
  patience.gaveUp(50_000, 58_200);
  expect(waitsOf(patience)).toEqual(Array(12).fill(4100));
});

test('calls that are cancelled together count as one', () => {
  const patience = new HostTimeoutEstimator();
  patience.gaveUp(0, 8000);
  patience.gaveUp(5, 8001);
  expect(waitsOf(patience).at(-1)).toBe(270_000);
});

test('two equal calls made together teach nothing', () => {
  const patience = new HostTimeoutEstimator();
  patience.gaveUp(0, 3);
  expect(patience.nextWait(45_000)).toBe(45_000);
});
