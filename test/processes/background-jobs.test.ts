import { expect, test } from 'vitest';
import { backgroundJobs } from '../../src/processes/background-jobs.ts';

const entry = (pid, parent, session, start) => ({ pid, parent, session, startTime: String(start) });
const STARTER = entry(10, 1, 10, 0);

function jobsAmong(entries, { isAgent, since = 100, count = 1 }) {
  const starters = { all: new Set([STARTER]), agents: new Set(isAgent ? [STARTER] : []) };
  return backgroundJobs([STARTER, ...entries], starters, { since, count }).map(({ pid }) => pid);
}

test("in a shell, an older process and its new child are a job, and the command's whole pipeline is not", () => {
  const job = [entry(20, 10, 10, 50), entry(21, 20, 10, 200)];
  const pipeline = [entry(30, 10, 10, 100), entry(31, 10, 10, 101), entry(32, 1, 10, 150)];
  expect(jobsAmong([...job, ...pipeline], { isAgent: false })).toEqual([20, 21]);
});

test("under an agent program, a new orphan in an old command's session belongs to that job", () => {
  const entries = [entry(21, 1, 20, 50), entry(22, 1, 20, 200), entry(30, 10, 30, 110)];
  expect(jobsAmong(entries, { isAgent: true })).toEqual([21, 22]);
});

test('commands that an agent program reports late are no jobs', () => {
  const entries = [entry(20, 10, 20, 50), entry(30, 10, 30, 90), entry(31, 30, 30, 91), entry(40, 10, 40, 95)];
  expect(jobsAmong(entries, { isAgent: true, count: 2 })).toEqual([20]);
});
