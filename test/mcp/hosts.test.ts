import { expect, test } from 'vitest';
import { defaultLongestWait, HostTimeoutEstimator, hostByClientName } from '../../src/mcp/hosts.ts';

const waitsOf = (estimator) => Array.from({ length: 12 }, () => estimator.nextWait(270_000));

test.each([
  ['claude-code', 'claude', 1800],
  ['codex-mcp-client', 'codex', 300],
  ['gemini-cli-mcp-client', 'gemini', 600],
  ['opencode', 'opencode', 60],
  ['some-editor', undefined, 60],
])('%s is waited for nearly as long as its timeout without progress', (name, host, timeoutSeconds) => {
  expect(hostByClientName(name)).toBe(host);
  expect(defaultLongestWait(host, false) / 1000).toBeLessThan(timeoutSeconds);
  expect(defaultLongestWait(host, false) / 1000).toBeGreaterThanOrEqual(timeoutSeconds * 0.75);
});

test('progress lets OpenCode wait longer', () => {
  expect(defaultLongestWait('opencode', true)).toBe(defaultLongestWait('claude', true));
});

test('one abandoned call shortens a few waits, since it may have been Esc', () => {
  const estimator = new HostTimeoutEstimator();
  estimator.recordAbandonedCall(0, 8000);
  expect(waitsOf(estimator)).toEqual([...Array(10).fill(4000), 270_000, 270_000]);
  estimator.recordAbandonedCall(100_000, 200_000);
  expect(waitsOf(estimator).at(-1)).toBe(270_000);
});

test('a second abandoned call after about the same time is a timeout, and holds for good', () => {
  const estimator = new HostTimeoutEstimator();
  estimator.recordAbandonedCall(0, 8000);
  waitsOf(estimator);
  estimator.recordAbandonedCall(50_000, 58_200);
  expect(waitsOf(estimator)).toEqual(Array(12).fill(4100));
});

test('calls that are cancelled together count as one', () => {
  const estimator = new HostTimeoutEstimator();
  estimator.recordAbandonedCall(0, 8000);
  estimator.recordAbandonedCall(5, 8001);
  expect(waitsOf(estimator).at(-1)).toBe(270_000);
});

test('two equal calls made together teach nothing', () => {
  const estimator = new HostTimeoutEstimator();
  estimator.recordAbandonedCall(0, 3);
  expect(estimator.nextWait(45_000)).toBe(45_000);
});
