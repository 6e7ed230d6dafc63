import { describe, expect } from 'vitest';
import { RateLimits } from '../../src/drivers/codex/rate-limits.ts';
import { test } from '../support/agents/bench.ts';
import { FAKES, trick } from '../support/agents/fakes.ts';

const inHours = (hours) => Math.round(Date.now() / 1000 + hours * 3600);
const [PAST, SOON, LATE] = [-1, 2.5, 50].map(inHours);
const usedUp = (resetsAt) => ({ usedPercent: 100, resetsAt });

test.for([
  ['an update that leaves a window out', [{ primary: usedUp(SOON) }, { primary: null, secondary: null }], SOON],
  ['an update without the time', [{ primary: { usedPercent: 90, resetsAt: SOON } }, { primary: usedUp(null) }], SOON],
  ['an update of another limit', [{ primary: usedUp(SOON) }, { limitId: 'mini', primary: { usedPercent: 3 } }], SOON],
  ["another model's earlier limit", [{ limitId: 'big', primary: usedUp(LATE) }, { primary: usedUp(SOON) }], SOON],
  ['two windows of one limit', [{ secondary: usedUp(LATE) }, { limitId: 'codex', primary: usedUp(SOON) }], LATE],
  ['a window that is free again', [{ primary: usedUp(SOON) }, { primary: { usedPercent: 0 } }], undefined],
  ['a reset that has passed', [{ primary: usedUp(PAST) }], undefined],
])("Codex's reset, after %s", ([, updates, seconds]) => {
  const limits = new RateLimits();
  for (const update of updates) limits.update(update);
  expect(limits.resetsAt).toBe(seconds && seconds * 1000);
});

describe.concurrent('Codex', () => {
  test('is asked for its limits if its error has no reset', async ({ hire, world, expect }) => {
    const error = { message: 'Try again later.', codexErrorInfo: 'usageLimitExceeded' };
    const print = [{ method: 'turn/completed', params: { turn: { status: 'failed', error } } }];
    const agent = await hire(FAKES.codex, [trick({ print }), { hang: 'headers' }]);
    world.env.FAKE_RATE_LIMITS = JSON.stringify({ rateLimitsByLimitId: { codex: { primary: usedUp(SOON) } } });
    await agent.detach();
    await expect.poll(() => agent.requests.length).toBeGreaterThan(0);
    await expect
      .poll(agent.ps, { interval: 500 })
      .toMatchObject({ status: 'queued', step: expect.stringContaining('out of quota for another 2h') });
  });

  test.for([
    ['gcp', 'GOOGLE_APPLICATION_CREDENTIALS'],
    ['azure', 'AZURE_OPENAI_API_KEY'],
  ])('gets the variables of %s, and of no other cloud', async ([provider, name], { hire, world, expect }) => {
    // The fake runs its shell with its own environment.
    const agent = await hire(FAKES.codex, [{ shell: 'env' }, 'Done.']);
    world.write(`${world.home}/.codex/config.toml`, `model_provider = "${provider}"`);
    Object.assign(world.env, { [name]: 'the-chosen-clouds', AWS_SECRET_ACCESS_KEY: 'another-clouds' });
    await agent.delegate();
    expect(agent.requests[1].results[0]).toContain(`${name}=`);
    expect(agent.requests[1].results[0]).not.toContain('AWS_SECRET_ACCESS_KEY');
  });

  test("goes on without errand's MCP server, and the outcome says so", async ({ hire, expect }) => {
    const failed = (name) => ({
      method: 'mcpServer/startupStatus/updated',
      params: { name, status: 'failed', error: 'EPERM' },
    });
    const agent = await hire(FAKES.codex, [trick({ print: [failed('errand'), failed('the-users')] }), 'Done.']);
    const { summary, warnings } = await agent.delegate();
    expect(summary).toBe('Done.');
    expect(warnings.filter((text) => text.includes('MCP'))).toEqual([
      expect.stringContaining('"errand", so it could neither delegate nor ask: EPERM'),
    ]);
  });
});
