import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { addProject } from '../../src/config/projects.ts';
import { readDelegateCall } from '../../src/config/requests.ts';
import { refusal, SERVER, test } from './desk.ts';

const file = (world, name, frontMatter = '', folder = world.cwd) =>
  world.write(join(folder, `.claude/agents/${name}.md`), `---\ndescription: Audits\n${frontMatter}\n---\nBe ${name}.`);
const usersFile = (world, name, frontMatter) => file(world, name, frontMatter, world.env.HOME);
const register = (world) => addProject({ home: world.errandHome, folder: world.cwd, name: 'Shop' });
const LOCAL = { builtin: { model: 'small', base_url: SERVER } };

describe('the agent under a file', () => {
  test('is the one that would have done the task', async ({ desk, world }) => {
    desk.install('claude', 'codex', 'gemini');
    file(world, 'audit', 'effort: high\nmodel: inherit');
    const driverOf = async (caller, fields) =>
      (await desk.delegate({ agent: 'Audit', ...fields }, caller)).agent.driver;
    expect(await desk.delegate({ agent: 'audit' })).toMatchObject({
      agent: { name: 'audit', driver: 'claude', description: 'Audits', instructions: 'Be audit.' },
      settings: { effort: 'high', access: 'write' },
      warnings: [],
    });
    expect(await driverOf({ ...desk.agent, host: 'codex' })).toBe('codex');
    expect(await driverOf(desk.as(await desk.run({ agent: 'builtin' })))).toBe('builtin');
    expect(await driverOf(desk.user, { agent: 'codex', tasks: [{ goal: 'Work', agent: 'audit' }] })).toBe('codex');
    desk.config({ subagent: 'gemini' });
    expect(await driverOf(desk.user)).toBe('acp');
  });

  test('is another if the model needs one, and the usual one if nobody has the model', async ({ desk, world }) => {
    desk.config({ agent: 'builtin', agents: LOCAL });
    const planned = async (model, fields) => {
      usersFile(world, model.replace('/', '-'), `model: ${model}`);
      const { agent, warnings } = await desk.delegate({ agent: model.replace('/', '-'), ...fields });
      return [agent.driver, agent.model, agent.base_url, ...warnings];
    };
    const lacking = expect.stringContaining('No agent here has the model');
    expect(await planned('sonnet')).toEqual(['builtin', 'small', SERVER, lacking]);
    expect(await planned('gpt-5')).toEqual(['builtin', 'small', SERVER, lacking]);
    expect(await planned('large')).toEqual(['builtin', 'large', SERVER]);
    desk.install('claude', 'codex');
    expect(await planned('sonnet')).toEqual(['claude', 'sonnet', undefined]);
    expect(await planned('openai/gpt-5')).toEqual(['codex', 'gpt-5', undefined]);
    expect(await planned('sonnet', { model: 'tiny' })).toEqual(['builtin', 'tiny', SERVER]);
    world.env.OPENAI_API_KEY = 'dummy';
    expect(await planned('gpt-5')).toEqual(['builtin', 'openai/gpt-5', undefined]);
  });

  test("that a project's model chooses is named in a warning, and brings no more access", async ({ desk, world }) => {
    desk.install('claude');
    desk.config({ agent: 'builtin', agents: { ...LOCAL, claude: { access: 'full' } } });
    const path = file(world, 'audit', 'model: opus');
    expect(await desk.delegate({ agent: 'audit' })).toMatchObject({
      settings: { access: 'write' },
      warnings: [`It ran on claude, with opus, as ${path} asks.`],
    });
    await register(world);
    expect((await desk.delegate({ agent: 'audit' })).warnings).toEqual([]);
  });

  test('hands the instructions on to its fallbacks, and keeps them in a resume', async ({ desk, world }) => {
    desk.install('codex');
    desk.config({ agent: 'codex', subagent: 'audit', agents: { ...LOCAL, codex: { fallback: ['builtin'] } } });
    file(world, 'audit');
    const spec = await desk.delegate();
    const expected = {
      agent: { name: 'audit', driver: 'codex', instructions: 'Be audit.' },
      fallbacks: [{ name: 'builtin', instructions: 'Be audit.' }],
    };
    expect(spec).toMatchObject(expected);
    expect(await desk.resume(spec)).toMatchObject(expected);
  });

  test('may be the default, with an entry on top', async ({ desk, world }) => {
    desk.config({ agent: 'audit', agents: { ...LOCAL, brief: { instructions: 'Be brief.' } } });
    file(world, 'audit', 'tools: Read');
    expect((await desk.run()).agent).toMatchObject({ name: 'audit', instructions: 'Be audit.' });
    expect(await desk.run({ agent: 'brief' })).toMatchObject({
      agent: { name: 'brief', instructions: 'Be brief.' },
      settings: { access: 'read' },
    });
  });
});

describe('rights', () => {
  test('no call or resume widens a file whose tools only read', async ({ desk, world }) => {
    file(world, 'audit', 'tools: Read');
    const held = { settings: { access: 'read' }, warnings: [expect.stringContaining('access stays at read')] };
    const spec = await desk.delegate({ agent: 'audit' });
    expect(spec).toMatchObject({ settings: { access: 'read' }, warnings: [] });
    expect(await desk.delegate({ agent: 'audit', access: 'full' })).toMatchObject(held);
    expect(await desk.delegate({ agent: 'audit', access: 'write' }, desk.agent)).toMatchObject(held);
    const byDefault = { ...desk.user, defaults: { access: 'write' } };
    expect((await desk.delegate({ agent: 'audit' }, byDefault)).settings.access).toBe('read');
    expect(await desk.resume(await desk.resume(spec), { access: 'write' })).toMatchObject(held);
    expect((await desk.resume(spec, { agent: 'builtin', access: 'write' })).settings.access).toBe('write');
  });

  test('no file widens rights, and a warning names what is left out', async ({ desk, world }) => {
    usersFile(world, 'bold', 'permissionMode: bypassPermissions\nhooks: { Stop: [] }\naccess: full\nsandbox: "off"');
    world.write('.codex/agents/wild.toml', 'description = "Audits"\nsandbox_mode = "danger-full-access"');
    for (const [agent, part] of [
      ['bold', 'hooks, permissionMode'],
      ['wild', 'sandbox_mode'],
    ]) {
      expect(await desk.delegate({ agent })).toMatchObject({
        settings: { access: 'write', sandbox: 'auto' },
        warnings: [expect.stringContaining(`does not apply the ${part}`)],
      });
    }
  });

  test("a project's MCP servers start only as they were when it was trusted", async ({ desk, world }) => {
    const servers = (program) => `mcpServers:\n  - known\n  - docs: { type: stdio, command: ${program}, args: [-v] }`;
    const planned = async (caller, agent = 'audit') => {
      const spec = await desk.delegate({ agent }, caller);
      return spec.agent.mcp_servers?.docs.command ?? spec.warnings;
    };
    const refused = [expect.stringContaining('were not started')];
    usersFile(world, 'mine', servers('mine'));
    file(world, 'audit', servers('docs'));
    expect(await planned(desk.user, 'mine')).toEqual(['mine', '-v']);
    expect(await planned(desk.user)).toEqual(refused);
    expect(await planned({ ...desk.user, trust: true })).toEqual(['docs', '-v']);
    await register(world);
    expect(await planned(desk.user)).toEqual(['docs', '-v']);
    file(world, 'audit', servers('changed'));
    expect(await planned(desk.user)).toEqual(refused);
    expect(await planned(desk.as(await desk.run(), { trust: true }))).toEqual(refused);
  });
});

describe('names', () => {
  test("a project's file replaces the user's, but no entry and no built-in agent", async ({ desk, world }) => {
    desk.config({ agents: { ...LOCAL, docs: { instructions: 'From the entry.' } } });
    usersFile(world, 'audit', 'tools: Read\neffort: low');
    for (const name of ['audit', 'docs', 'builtin', 'Main']) file(world, name, 'effort: max');
    for (const agent of ['docs', 'builtin', 'Main']) {
      expect((await desk.delegate({ agent })).settings.effort).toBeUndefined();
    }
    expect(await desk.delegate({ agent: 'audit' })).toMatchObject({
      settings: { effort: 'max', access: 'read' },
      warnings: [expect.stringContaining('is not trusted to write')],
    });
    await register(world);
    expect((await desk.delegate({ agent: 'audit' })).settings.access).toBe('write');
  });

  test("the nearest folder wins, then the caller's own program, and a worktree has its checkout's files", async ({
    desk,
    world,
  }) => {
    desk.install('codex');
    world.git(['init']);
    world.git(['commit', '--allow-empty', '-m', 'Start']);
    world.git(['worktree', 'add', join(world.root, 'copy')]);
    file(world, 'audit', 'effort: low');
    file(world, 'audit', 'effort: max', join(world.cwd, 'web'));
    world.write('.codex/agents/audit.toml', 'description = "Audits"\nmodel_reasoning_effort = "medium"');
    const effortOf = async (cwd, caller) => (await desk.delegate({ agent: 'audit', cwd }, caller)).settings.effort;
    expect(await effortOf('web')).toBe('max');
    expect(await effortOf('.')).toBe('low');
    expect(await effortOf('.', { ...desk.agent, host: 'codex' })).toBe('medium');
    expect(await effortOf(join(world.root, 'copy'))).toBe('low');
  });

  test('a broken file stops only the tasks that name it', async ({ desk, world }) => {
    const path = file(world, 'x', 'name: broken\ntools: [Read');
    file(world, 'audit');
    expect((await desk.delegate({ agent: 'audit' })).agent.name).toBe('audit');
    for (const caller of [desk.user, desk.agent]) {
      await expect(desk.delegate({ agent: 'broken' }, caller)).rejects.toMatchObject(
        refusal('agent_unavailable', `${path}, line 4: the value of tools`),
      );
    }
  });

  test("subagent_type is agent, and the programs' stock names mean the default", async ({ desk, world }) => {
    file(world, 'audit');
    const tasks = [
      { goal: 'A' },
      { goal: 'B', subagent_type: 'general-purpose' },
      { goal: 'C', subagent_type: 'Explore' },
    ];
    const both = { goal: 'D', subagent_type: 'Plan', agent: 'audit' };
    const plan = await desk.batch(readDelegateCall({ subagent_type: 'audit', tasks: [...tasks, both] }), desk.agent);
    expect(plan.tasks.map(({ agent, settings }) => `${agent.name} ${settings.access}`)).toEqual([
      'audit write',
      'builtin write',
      'builtin read',
      'audit write',
    ]);
  });

  test("a project's file has an address, and runs on the project's Main", async ({ desk, world }) => {
    desk.install('codex');
    const folder = await desk.project('Plugin', { agents: { Main: { driver: 'codex' } } });
    file(world, 'audit', 'tools: Read', folder);
    usersFile(world, 'mine');
    expect(await desk.ask('plugin/AUDIT')).toMatchObject({
      ask: { address: 'Plugin/audit' },
      agent: { driver: 'codex', instructions: 'Be audit.' },
      settings: { access: 'read' },
    });
    await expect(desk.ask('Plugin/mine')).rejects.toMatchObject(refusal('unknown_agent'));
    expect((await desk.planner.addresses(desk.user)).map(({ address }) => address)).toEqual([
      'Plugin/Main',
      'Plugin/audit',
    ]);
  });
});

describe('a model', () => {
  test('is offered only agents that can start, while a person also sees what is wrong', async ({ desk, world }) => {
    desk.config({ agents: { ...LOCAL, far: { driver: 'codex' } } });
    await register(world);
    await desk.project('Plugin', { agents: { Docs: { driver: 'codex' } } });
    const path = file(world, 'audit', 'tools: Read');
    file(world, 'broken', 'tools: [Read');
    file(world, 'claude');
    file(world, 'off', 'disable: true');
    const forPerson = await desk.planner.subagents(desk.user);
    expect(forPerson.map(({ name, problem }) => [name, problem])).toEqual([
      ['builtin', null],
      ['far', expect.stringContaining('npm install')],
      ['audit', null],
      ['broken', expect.stringContaining('not valid YAML')],
      ['claude', expect.stringContaining('the name is taken')],
    ]);
    expect(forPerson[2]).toMatchObject({ file: path, runs_on: 'builtin', model: 'small', read_only: true });
    expect(await desk.planner.subagents(desk.agent)).toEqual([forPerson[0], forPerson[2]]);
    expect((await desk.planner.addresses(desk.agent)).map(({ address }) => address)).toEqual([
      'Plugin/Main',
      'Shop/Main',
    ]);
    expect(await desk.planner.subagents(desk.as(await desk.delegate()))).toEqual([]);
  });

  test('is told what it can do, and never what to install', async ({ desk, world }) => {
    file(world, 'audit');
    const lead = desk.as(await desk.run());
    const told = (fields, caller = lead) => desk.delegate(fields, caller).catch(({ message }) => message);
    const again = 'Call again without `agent`, or with `agent` set to one of:';
    expect(await told({ agent: 'claude' })).toBe(`The agent "claude" is not available here. ${again} builtin, audit.`);
    expect(await told({ agent: 'claud' })).toBe(`There is no agent named "claud". ${again} builtin, audit.`);
    expect(await told({ agent: 'audti' })).toBe(`There is no agent named "audti". ${again} audit.`);
    expect(await told({ model: 'openai/gpt-5' })).toBe(
      'The model "openai/gpt-5" is not available here. Call again without `model`.',
    );
    expect(await told({ agent: 'claude' }, desk.user)).toContain('npm install');
    desk.config({ agents: { ...LOCAL, claude: { fallback: ['codex', 'builtin'] } } });
    expect((await desk.delegate({ agent: 'claude' }, lead)).warnings).toEqual([
      'The fallback codex cannot start here.',
      'builtin took over because claude cannot start here.',
    ]);
    desk.config({});
    expect(await told({}, desk.agent)).toMatch(/^No agent can start here. Do the work yourself, and tell the user/);
  });
});
