import { expect } from 'vitest';
import { OTHER_SERVER, refusal, SERVER, test } from './desk.ts';

const who = ({ agent }) => [agent.name, agent.model, agent.base_url, agent.api_key_env].filter(Boolean).join(' ');

test('with nothing chosen: the first program on PATH, else builtin', async ({ desk, world }) => {
  desk.config({});
  await expect(desk.run()).rejects.toMatchObject(refusal('agent_unavailable', 'No model is connected'));
  world.env.OPENAI_API_KEY = 'dummy';
  expect(who(await desk.run())).toMatch(/^builtin openai\//);
  desk.install('opencode', 'codex');
  expect(who(await desk.run())).toBe('codex');
  expect(who(await desk.run({ model: 'mini' }))).toBe('codex mini');
  expect(who(await desk.run({ model: 'openai/mini' }))).toBe('builtin openai/mini');
  expect(who(await desk.run({ model: 'mini', base_url: SERVER }))).toBe(`builtin mini ${SERVER}`);
});

test("a subagent is of its caller's kind, unless something says otherwise", async ({ desk }) => {
  desk.install('claude', 'codex');
  const from = (host) => ({ ...desk.agent, host });
  desk.config({ agent: 'claude' });
  expect(who(await desk.delegate({}, from('codex')))).toBe('codex');
  expect(who(await desk.delegate({}, from('gemini')))).toBe('claude');
  expect(who(await desk.delegate({}, from('some editor')))).toBe('claude');
  expect(who(await desk.delegate({ model: 'ollama/q' }, from('codex')))).toBe('builtin ollama/q');
  expect(who(await desk.delegate({}, desk.as(await desk.run({ agent: 'CODEX', model: 'mini' }))))).toBe('codex mini');
  desk.config({ subagent: 'claude' });
  expect(who(await desk.delegate({}, from('codex')))).toBe('claude');
});

test('a model reaches only the kind of agent that it was chosen for', async ({ desk, world }) => {
  desk.install('claude', 'codex', 'opencode');
  desk.config({ agent: 'claude', model: 'opus', agents: { mine: { driver: 'claude' } } });
  expect(who(await desk.run({ agent: 'mine' }))).toBe('mine opus');
  expect(who(await desk.run({ agent: 'codex' }))).toBe('codex');
  const lead = await desk.run({ model: 'sonnet', subagent: 'codex' });
  expect([who(lead), who(await desk.delegate({}, desk.as(lead)))]).toEqual(['claude sonnet', 'codex']);

  desk.config({});
  Object.assign(world.env, { ERRAND_MODEL: 'small', ERRAND_BASE_URL: SERVER });
  const { tasks } = await desk.batch({
    goal: 'Work',
    model: 'big',
    tasks: [{}, { agent: 'codex' }, { agent: 'opencode', model: 'openai/mini' }, { agent: 'builtin' }],
  });
  expect(tasks.map(who)).toEqual([`builtin big ${SERVER}`, 'codex', 'opencode openai/mini', `builtin big ${SERVER}`]);
  expect(who(await desk.delegate({}, { ...desk.agent, host: 'claude' }))).toBe('claude');
});

test("another server never gets the first one's key, nor another provider its server", async ({ desk, world }) => {
  Object.assign(world.env, { FIRST: 'dummy', SECOND: 'dummy', ANTHROPIC_API_KEY: 'dummy' });
  desk.config({ model: 'openai/a', base_url: SERVER, api_key_env: 'FIRST' });
  const { tasks } = await desk.batch({
    goal: 'Work',
    tasks: [
      { model: 'openai/b' },
      { model: 'anthropic/b' },
      { model: 'b', base_url: OTHER_SERVER },
      { model: 'b', base_url: OTHER_SERVER, api_key_env: 'SECOND' },
    ],
  });
  expect(tasks.map(who)).toEqual([
    `builtin openai/b ${SERVER} FIRST`,
    'builtin anthropic/b',
    `builtin b ${OTHER_SERVER}`,
    `builtin b ${OTHER_SERVER} SECOND`,
  ]);
  const lead = await desk.run({ model: 'b', base_url: OTHER_SERVER });
  expect(who(await desk.delegate({}, desk.as(lead)))).toBe(`builtin b ${OTHER_SERVER}`);
  expect(who(await desk.delegate({ agent: 'builtin' }, desk.as(lead)))).toBe(`builtin b ${OTHER_SERVER}`);
});

test('a named agent builds on what the settings say of its driver, and a child keeps it', async ({ desk }) => {
  desk.install('my-gemini');
  desk.config({
    agents: { gemini: { command: ['my-gemini'] }, Docs: { driver: 'gemini', instructions: 'Cite.', access: 'read' } },
  });
  const lead = await desk.run({ agent: 'docs' });
  expect(lead.agent).toMatchObject({ name: 'Docs', driver: 'acp', preset: 'gemini', instructions: 'Cite.' });
  expect(lead.agent.command[0]).toMatch(/my-gemini$/);
  expect(lead.settings.access).toBe('read');
  expect((await desk.delegate({}, desk.as(lead))).agent).toEqual(lead.agent);
});

test('unknown agents and drivers get near matches, and a missing program is refused', async ({ desk }) => {
  await expect(desk.run({ agent: 'cluade' })).rejects.toMatchObject(refusal('unknown_agent', 'Did you mean "claude"?'));
  await expect(desk.run({ agent: 'codex' })).rejects.toMatchObject(refusal('agent_unavailable'));
  desk.config({ agents: { a: { driver: 'comand' } } });
  await expect(desk.run({ agent: 'a' })).rejects.toMatchObject(refusal('unknown_agent', 'Did you mean "command"?'));
});

test('fallbacks follow in a chain, and take over at once from an agent that cannot start', async ({ desk }) => {
  desk.config({
    agents: {
      claude: { fallback: 'codex' },
      codex: { fallback: ['claude', 'reader', 'local'] },
      reader: { model: 'ollama/r', access: 'read' },
      local: { model: 'ollama/q' },
    },
  });
  desk.install('codex');
  const standIn = await desk.run({ agent: 'claude', model: 'opus' });
  expect([who(standIn), ...standIn.fallbacks.map(({ name }) => name)]).toEqual(['codex', 'local']);
  expect(standIn.warnings).toEqual([
    expect.stringContaining('codex took over because claude cannot start'),
    expect.stringContaining('reader cannot take this task over'),
  ]);
  desk.install('claude');
  const child = await desk.delegate({}, desk.as(await desk.run({ agent: 'claude', model: 'opus' })));
  expect(child.fallbacks.map((agent) => who({ agent }))).toEqual(['codex', 'local ollama/q']);
});

test("a caller's functions mean the builtin agent, for its children too, but not for an ask", async ({ desk }) => {
  desk.install('claude');
  desk.config({ agent: 'claude', subagent: 'claude' });
  const functions = { model: 'mine', tools: true, builtinTools: false };
  const caller = { ...desk.user, functions };
  const task = await desk.delegate({ max_depth: 2 }, caller);
  expect(task).toMatchObject({ agent: { name: 'builtin', model: 'mine' }, functions });
  expect(await desk.delegate({}, desk.as(task))).toMatchObject({ agent: { model: 'mine' }, functions });
  expect((await desk.delegate({ model: 'ollama/q' }, caller)).functions).toEqual({ tools: true, builtinTools: false });
  expect((await desk.delegate({ agent: 'claude' }, caller)).functions).toBeUndefined();
  await desk.project('Other', { agents: { Main: { model: 'ollama/q' } } });
  expect((await desk.ask('Other', {}, caller)).functions).toBeUndefined();
  await expect(desk.resume(task)).rejects.toMatchObject(refusal('unsupported', 'functions'));
  expect((await desk.resume(task, {}, caller)).functions).toEqual(functions);
});
