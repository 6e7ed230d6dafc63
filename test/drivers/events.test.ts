import fc from 'fast-check';
import { describe, vi } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { FAKES, trick } from '../support/agents/fakes.ts';

vi.setConfig({ maxConcurrency: 6 });

const { claude, codex, acp } = FAKES;

const junk = fc.jsonValue({ maxDepth: 2 });
const oneOf = (words) => fc.oneof(junk, fc.constantFrom(...words.split(' ')));
/** An object in which any field may be missing, or of any type. */
const loose = (fields) => {
  const entries = Object.entries(fields).map(([name, value]) => [name, fc.oneof(junk, value, value)]);
  return fc.record(Object.fromEntries(entries), { requiredKeys: [] });
};

const block = loose({ type: oneOf('text tool_use tool_result'), id: junk, name: junk, input: junk, content: junk });
const item = loose({ type: oneOf('commandExecution fileChange mcpToolCall agentMessage'), id: junk, changes: junk });
const ODD_EVENTS = {
  claude: loose({
    type: oneOf('stream_event assistant user system rate_limit_event'),
    subtype: oneOf('status task_started task_notification api_retry permission_denied'),
    event: loose({ type: oneOf('message_start content_block_delta message_delta'), delta: junk, usage: junk }),
    message: loose({ id: junk, content: fc.array(block, { maxLength: 2 }), usage: junk }),
  }),
  codex: loose({
    method: oneOf('item/started item/completed item/agentMessage/delta thread/tokenUsage/updated error'),
    params: loose({ item, delta: junk, tokenUsage: junk, error: junk, willRetry: junk }),
  }),
  acp: loose({
    method: oneOf('session/update'),
    params: loose({
      update: loose({
        sessionUpdate: oneOf('agent_message_chunk agent_thought_chunk tool_call tool_call_update usage_update plan'),
        toolCallId: junk,
        status: oneOf('pending completed failed'),
        content: junk,
        locations: junk,
        cost: junk,
      }),
    }),
  }),
};

describe.concurrent('an agent program', () => {
  test.for(Object.keys(ODD_EVENTS))('%s outlives unknown and misshapen events', async (name, { hire, expect }) => {
    const print = fc.sample(ODD_EVENTS[name], { seed: 1, numRuns: 1000 });
    const agent = await hire(FAKES[name], [trick({ print }), { shell: 'true' }, 'Done.']);
    expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Done.' });
  });

  test('that prints a line past the limit is ended, and the error names the limit', async ({ hire, expect }) => {
    const agent = await hire(acp, [trick({ flood: 65 * 1024 * 1024 }), { hang: 'headers' }]);
    expect(await agent.delegate()).toMatchObject({
      exit_reason: 'agent_died',
      error: expect.stringContaining('64 MB'),
    });
  });

  const BOTTOMLESS = `${'['.repeat(50_000)}${']'.repeat(50_000)}`;
  test.for([
    ['a call', `{"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","input":${BOTTOMLESS}}]}}`],
    ['a request', `{"type":"control_request","request_id":${BOTTOMLESS}}`],
  ])('that nests %s too deep fails, and not its runner', async ([, printLine], { hire, expect }) => {
    const agent = await hire(claude, [trick({ printLine }), { hang: 'headers' }]);
    expect(await agent.delegate()).toMatchObject({
      exit_reason: 'agent_died',
      error: expect.stringContaining('a message that errand could not handle: it is nested more than 100 deep'),
    });
  });

  test('that repeats a call is warned, and then ended as looping', async ({ hire, expect }) => {
    const warning = expect.objectContaining({ type: 'warning', text: expect.stringContaining('repeating') });
    const agent = await hire(codex, async ({ turn }) => {
      // A model this quick could reach the limit before the warning is sent.
      if (turn === 4) await expect.poll(async () => agent.log((await agent.ps()).task_id)).toContainEqual(warning);
      return { shell: 'echo same' };
    });
    expect(await agent.delegate()).toMatchObject({ exit_reason: 'looping' });
    expect(agent.requests.at(-1).lastPrompt).not.toBe(agent.requests[0].lastPrompt);
  });

  test("is not given its caller's own variables", async ({ hire, world, expect }) => {
    const agent = await hire(claude, [{ shell: 'env' }, 'Done.']);
    Object.assign(world.env, { CLAUDECODE: '1', CLAUDE_CODE_SESSION_ID: 'the-callers', ORDINARY: 'kept' });
    await agent.delegate();
    expect(agent.requests[1].results[0]).toContain('ORDINARY=kept');
    expect(agent.requests[1].results[0]).not.toMatch(/CLAUDECODE|the-callers/);
  });

  test('of the command kind is never out of quota, whatever it prints', async ({ world, expect }) => {
    const command = ['sh', '-c', 'echo "HTTP 429: You exceeded your current quota. Try again in 2h" >&2; exit 1'];
    const agents = { script: { command, fallback: ['spare'] }, spare: { command: ['cat'] } };
    world.write(`${world.errandHome}/config.yaml`, JSON.stringify({ agents }));
    const { json } = await world.errand(['delegate', 'Start', '--agent', 'script', '--json']);
    expect(json.results[0]).toMatchObject({ exit_reason: 'agent_died', agent: 'script' });
  });

  const resetsAt = Math.round(Date.now() / 1000) + 2.5 * 3600;
  const OUT_OF_QUOTA = {
    claude: [
      { type: 'rate_limit_event', rate_limit_info: { status: 'rejected', resetsAt } },
      { type: 'result', is_error: true, terminal_reason: 'api_error', api_error_status: 429, result: 'Later.' },
    ],
    codex: [
      { method: 'account/rateLimits/updated', params: { rateLimits: { primary: { usedPercent: 100, resetsAt } } } },
      {
        method: 'turn/completed',
        params: { turn: { status: 'failed', error: { message: 'Later.', codexErrorInfo: 'usageLimitExceeded' } } },
      },
    ],
  };

  test.for(Object.keys(OUT_OF_QUOTA))('%s, out of quota, waits for its reset', async (name, { hire, expect }) => {
    const agent = await hire(FAKES[name], [trick({ print: OUT_OF_QUOTA[name] }), { hang: 'headers' }]);
    await agent.detach();
    await expect.poll(() => agent.requests.length).toBeGreaterThan(0);
    await expect
      .poll(agent.ps, { interval: 500 })
      .toMatchObject({ status: 'queued', step: expect.stringMatching(/out of quota for another 2h/) });
  });
});
