import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { providerFailure } from '../../src/drivers/shared/provider-failure.ts';

const NOW = new Date(2026, 11, 27, 13, 0).getTime();
const quotaOf = (message, facts = {}) => providerFailure({ name: 'agent' }, { message, ...facts }, '').quota;

beforeEach(() => vi.setSystemTime(NOW));
afterEach(() => vi.useRealTimers());

test.for([
  ['Disk quota exceeded'],
  ['EDQUOT: disk quota exceeded, write. Try again in 2 hours', { status: -32603 }],
  ['failed to save the session: Quota exceeded (os error 122)'],
  ['OSError: Disc quota exceeded', { status: 429 }],
  ['pods "build" is forbidden: exceeded quota: compute-resources', { status: 403 }],
  ['Cannot read src/quota.ts, retry in 5s'],
  ['The memory usage limit is 2 GB', { status: 500 }],
  ['This API requires a quota project, which is not set', { status: 403 }],
  ['The server is busy. Try again in 2s', { status: 429 }],
])('"%s" is not the provider\'s quota', ([message, facts]) => {
  expect(quotaOf(message, facts)).toBeUndefined();
});

test.for([
  ['Later.', { outOfQuota: true }],
  ['Pay up.', { status: 402 }],
  ['Your monthly quota is spent.', { status: 429 }],
  ['API call failed after 3 retries: HTTP 429: Your monthly quota is spent.', { status: -32603 }],
  ['Internal error: You exceeded your current quota, please check your plan.', { status: -32603 }],
  ['Your credit balance is too low to access the Anthropic API.', { status: 400 }],
  ['You have exhausted your daily quota on this model.', { status: 500 }],
])('"%s" is a quota with no stated reset', ([message, facts]) => {
  expect(quotaOf(message, facts)).toEqual({});
});

test.for([
  ['You have exhausted your capacity on this model. Your quota will reset after 1h2m3s.', NOW + 3_723_000],
  ['HTTP 429: Quota exceeded for requests per minute. Please retry in 23s.', NOW + 23_000],
  ['HTTP 429: Limit on tokens per day (TPD). Please try again in 40m.', NOW + 2_400_000],
  ['You’ve hit your usage limit. Try again at 3:42 PM.', new Date(2026, 11, 27, 15, 43).getTime()],
  ['You’ve hit your usage limit. Pay, or try again at Jan 2nd, 2027 12:05 AM.', new Date(2027, 0, 2, 0, 6).getTime()],
  [
    'You have reached your specified API usage limits. You will regain access on 2027-01-01 at 00:00 UTC.',
    Date.UTC(2027, 0, 1),
  ],
])('"%s" states its reset', ([message, resetsAt]) => {
  expect(quotaOf(message)).toEqual({ resetsAt });
});

test.for([
  'HTTP 429: {"quotaId": "GenerateRequestsPerDayPerProjectPerModel"} Please retry in 23.4s.',
  'You have exhausted your daily quota on this model. Try again in 2 minutes.',
  'rate limit exceeded: Limit on requests per day (RPD). Please try again in 20ms.',
  'You’ve hit your usage limit. Try again at Jan 2nd, 2020 1:00 PM.',
])('"%s" states a reset that cannot be true, so nothing waits for it', (message) => {
  expect(quotaOf(message)).toEqual({});
});
