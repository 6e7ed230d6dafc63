// test/cluster/upgrade.test.ts has the first release. These are the later workers that do not say what they read.
import { expect, test } from 'vitest';
import { withIgnoredSettings } from '../../../src/drivers/remote/earlier-workers.ts';

const ended = { status: 'completed', exit_reason: 'completed', evidence: 'fixed', duration_seconds: 1, warnings: [] };
const checks = { worktree: true, verify: 'auto', verify_hidden: 'true', protect: ['a'], effort: 'low', tries: 2 };

test.for([
  ['made its tries', { tries: [{}] }, {}, []],
  ['made no tries', {}, {}, [/ ignored tries$/, /may have ignored effort$/]],
  ['resumed a task, which makes no tries', {}, { resumes: {} }, [/may have ignored effort$/]],
  ['never began the task', { duration_seconds: null }, {}, []],
])('a worker that gives evidence and %s', ([, outcome, request, warnings]) => {
  expect(withIgnoredSettings({ ...ended, ...outcome }, { checks, ...request }, undefined)).toMatchObject({
    exit_reason: 'completed',
    warnings: warnings.map((pattern) => expect.stringMatching(pattern)),
  });
});
