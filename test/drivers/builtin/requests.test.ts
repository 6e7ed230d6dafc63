import { expect, test } from 'vitest';
import { statedWaitMs } from '../../../src/drivers/builtin/api/failures.ts';
import { AT_ONCE, inOrder, openAgent, serve } from './harness.ts';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const stopAtBackoff = ({ type }, controller) => type === 'backoff' && setImmediate(() => controller.abort());

test.each([
  [{ 'retry-after': '7' }, '', 7000],
  [{ 'retry-after': '0.5' }, '', 500],
  [{ 'retry-after': '7', 'retry-after-ms': '20' }, '', 20],
  [{ 'retry-after': 'Tue, 01 Jan 2030 00:00:30 GMT' }, '', 30_000],
  [{ 'retry-after': 'Tue, 01 Jan 2030 05:00:30 GMT', date: 'Tue, 01 Jan 2030 05:00:20 GMT' }, '', 10_000],
  [{ 'retry-after': 'Mon, 01 Jan 2001 00:00:00 GMT' }, '', 0],
  [{ 'retry-after': '-1' }, '', undefined],
  [{ 'retry-after': 'soon' }, '', undefined],
  [{}, '{"details":[{"retryDelay": "34s"}]}', 34_000],
  [{}, 'You will regain access on 2030-01-01 at 01:00 UTC.', 3_600_000],
  [{}, '', undefined],
])('%o %s asks for a wait of %s ms', (headers, body, ms) => {
  expect(statedWaitMs(headers, body, NOW)).toBe(ms);
});

test('siblings on one server share its pause, each with its own jitter, until they are aborted', async () => {
  const server = await serve(inOrder({ status: 429, headers: { 'retry-after': '200' } }));
  // The server's pause outlasts this test, and would hold up a later test whose server got the same port.
  const entry = { base_url: `${server.url}/paused/v1` };
  const waits = [];
  for (let sibling = 0; sibling < 3; sibling++) {
    const agent = await openAgent(undefined, { server, entry, onEvent: stopAtBackoff });
    expect(await agent.turn()).toEqual({ type: 'aborted' });
    waits.push(agent.eventsOf('backoff')[0].ms);
  }
  expect(server.requests).toHaveLength(1);
  expect(waits[0]).toBeGreaterThanOrEqual(200_000);
  expect(Math.min(...waits)).toBeGreaterThan(100_000);
  expect(new Set(waits).size).toBeGreaterThan(1);
  expect(await (await openAgent('Another server is not held up')).turn()).toMatchObject({ type: 'answer' });
});

test.each([
  ['a busy server', { status: 503, headers: AT_ONCE }, 9, /HTTP 503/],
  ['a stream that is always cut', { text: 'Half', cut: true }, 4, /broke off/],
])('retries of %s are bounded', async (_, step, tries, error) => {
  const agent = await openAgent([step]);
  expect(await agent.turn()).toMatchObject({ reason: 'provider_error', error: expect.stringMatching(error) });
  expect(agent.requests).toHaveLength(tries);
});

test.each([
  ['local-model', { status: 403 }, /Check the key in ERRAND_API_KEY/],
  ['local-model', { status: 404 }, /model's name.*base_url/],
  ['local-model', { status: 307, headers: { location: '/elsewhere/chat/completions' } }, /base_url/],
  ['local-model', { status: 400, error: { detail: 'No field per_day' } }, /HTTP 400: No field per_day/],
  ['ollama/qwen3', { status: 404 }, /ollama pull qwen3/],
  ['ollama/qwen3', { status: 401 }, /No key was sent.*api_key_env/],
  ['google/gemini-2.5-pro', { status: 400, error: 'API key not valid.' }, /Check the key in GEMINI_API_KEY/],
])('%s fails at once on %o, with the way to mend it', async (model, step, advice) => {
  const agent = await openAgent([step], { model });
  expect(await agent.turn()).toEqual({
    type: 'failure',
    reason: 'provider_error',
    error: expect.stringMatching(advice),
  });
  expect(agent.requests).toHaveLength(1);
});

test.each([
  { status: 402 },
  { status: 429, error: { error: { message: 'You exceeded your current quota', code: 'insufficient_quota' } } },
  { status: 400, error: 'Your credit balance is too low to access the API.' },
  { status: 429, error: { error: { message: 'Quota', details: [{ quotaId: 'GenerateRequestsPerDayPerProject' }] } } },
  { status: 400, error: { error: { message: 'Spent', details: { error_code: 'enforced_spend_limit_reached' } } } },
  { status: 429, error: { error: { details: [{ quotaId: 'GenerateRequestsPerDay' }, { retryDelay: '34s' }] } } },
  { status: 429, headers: { 'retry-after': '2' }, error: 'Rate limit exceeded: free-models-per-day' },
  { error: { error: { message: 'Spent', type: 'insufficient_quota' } } },
])('%j is out of quota', async (step) => {
  const agent = await openAgent([step]);
  expect((await agent.turn()).quota).toEqual({});
  expect(agent.requests).toHaveLength(1);
});

test.each([
  { status: 400, error: 'Disk quota exceeded' },
  { status: 400, error: 'Cannot load the model: over the hard limit on memory usage limits' },
  { status: 500, headers: AT_ONCE, error: 'No space: insufficient quota on /models' },
])('%j is not out of quota', async (step) => {
  const end = await (await openAgent([step])).turn();
  expect(end).toMatchObject({ reason: 'provider_error', quota: undefined });
});

test('a wait too long to sit out is a quota with its reset', async () => {
  const before = Date.now();
  const { quota } = await (await openAgent([{ status: 429, headers: { 'retry-after': '3600' } }])).turn();
  expect(quota.resetsAt - 3_600_000).toBeGreaterThanOrEqual(before);
  expect(quota.resetsAt - 3_600_000).toBeLessThanOrEqual(Date.now());
});

test("Gemini's limit per minute is no quota, though it is worded as one", async () => {
  const error = { error: { message: 'You exceeded your current quota', details: [{ retryDelay: '0.001s' }] } };
  const agent = await openAgent(inOrder({ status: 429, error }, 'Done'), { model: 'google/gemini-2.5-pro' });
  expect(await agent.turn()).toEqual({ type: 'answer', text: 'Done' });
});

test('https to a server that does not speak it fails at once', async () => {
  const server = await serve('Unused');
  const agent = await openAgent(undefined, { server, entry: { base_url: server.url.replace('http', 'https') } });
  expect((await agent.turn()).error).toContain('Check that it speaks https');
  expect(agent.eventsOf('backoff')).toEqual([]);
});

test('a server that is down is retried, with advice', async () => {
  const server = await serve('Unused');
  const agent = await openAgent(undefined, { server, model: 'ollama/qwen3', onEvent: stopAtBackoff });
  await server.close();
  await agent.turn();
  expect(agent.eventsOf('backoff')[0].text).toMatch(/ECONNREFUSED.*ollama serve/);
});
