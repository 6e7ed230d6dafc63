// A person takes over a task in each real program's own interface.

import { join } from 'node:path';
import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { prepareInterface, untilReady } from '../support/agents/interfaces.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { openTerminal } from '../support/terminal.ts';
import { CLI } from '../support/world.ts';

const KEY = 'key-of-the-agent-entry';
/** What the person's own settings let each program do without asking. */
const ALLOW_EDITS = {
  claude: (world) => writeSettings(world, '.claude/settings.json', { permissions: { allow: ['Write'] } }),
  gemini: (world) => writeSettings(world, '.gemini/settings.json', { tools: { allowed: ['write_file'] } }),
};

/** The key that switches to a mode in which nothing is changed, in the programs that keep that mode with a conversation. */
const PLAN_KEY = { codex: 'BTab', opencode: 'Tab' };

function writeSettings(world, name, added) {
  const path = join(world.home, name);
  world.write(path, JSON.stringify({ ...(world.exists(path) && JSON.parse(world.read(path))), ...added }));
}

describe.concurrent('a person takes over a task, and errand goes on from what they did', () => {
  test.for(['opencode', 'gemini', 'claude', 'codex'])('%s', async (name, { hire, world, expect }) => {
    world.repository({ 'notes.txt': 'Start\n' });
    const subject = REAL_AGENTS[name];
    const steps = [];
    // The entry's server, key and model are not the program's own, so the interface must be told of them.
    const model = { claude: 'claude-sonnet-4-5', gemini: 'gemini-2.5-pro' }[name] ?? 'chosen';
    const setUp = (world, url) => {
      subject.setUp(world, url);
      return { base_url: `${url}/v1`, api_key_env: 'ENTRY_KEY', model };
    };
    const agent = await hire({ ...subject, setUp }, () => steps.shift() ?? 'Nothing more to say.');
    world.env.ENTRY_KEY = KEY;

    steps.push({ shell: 'echo agent > agent.txt' }, 'The shelf is number 41.');
    const task = await agent.delegate('--worktree', '--verify', 'test -f agent.txt');
    expect(task).toMatchObject({ status: 'completed', evidence: 'fixed' });
    const { task_id: id, worktree } = task;

    ALLOW_EDITS[name]?.(world);
    if (name === 'claude') world.env.ANTHROPIC_API_KEY = KEY;
    prepareInterface(world, name, [world.cwd, worktree.path]);
    const terminal = await untilReady(openTerminal(world, ['node', CLI, 'attach', id]), name);
    await terminal.shows('The shelf is number 41.');

    steps.push(subject.writeFile(join(worktree.path, 'person.txt'), 'person\n'), 'Written for the person.');
    await terminal.say('Add a file of mine');
    await terminal.shows('Written for the person.');
    const typed = agent.requests.at(-1);
    expect(typed.model).toBe(model);
    expect(JSON.stringify(typed.headers)).toContain(KEY);
    expect(JSON.stringify(typed.body)).toContain('The shelf is number 41.');
    expect((await agent.errand('resume', id, 'Too early')).error.message).toMatch(/has task \w+ open in/);

    if (PLAN_KEY[name]) {
      terminal.press(PLAN_KEY[name]);
      await terminal.shows(/\bPlan\b/);
      steps.push('Here is a plan.');
      await terminal.say('Only think');
      await terminal.shows('Here is a plan.');
    }
    expect(await terminal.quit()).toBe(0);
    expect(terminal.screen()).toContain('You changed person.txt.');
    expect((await agent.errand('diff', id)).results[0].files).toEqual(['agent.txt', 'person.txt']);
    expect(await agent.outcome('show', id)).toMatchObject({
      evidence: 'unchecked',
      outdated_evidence: { was: 'fixed', files: ['person.txt'] },
    });

    // The resume's limits hold, whatever the interface allowed, and it pays for its own three requests only.
    const outside = join(world.home, 'outside.txt');
    steps.push(
      subject.writeFile(outside, 'late\n'),
      subject.writeFile(join(worktree.path, 'late.txt'), 'late\n'),
      'Went on.',
    );
    const resumed = await agent.outcome('resume', id, 'Go on');
    expect(resumed).toMatchObject({
      summary: 'Went on.',
      evidence: 'fixed',
      files_modified: ['late.txt'],
      api_calls: 3,
    });
    expect(resumed.tokens.output).toBe(1.5 * task.tokens.output);
    expect(resumed.cost_usd ?? 0).toBeCloseTo(1.5 * (task.cost_usd ?? 0), 8);
    expect(world.exists(outside)).toBe(false);
    const history = JSON.stringify(agent.requests.at(-1).body);
    expect(history.split('<collaboration_mode>').at(-1)).not.toMatch(/^# Plan Mode/);
    for (const text of ['The shelf is number 41.', 'Add a file of mine', 'Written for the person.']) {
      expect(history).toContain(text);
    }
  });
});
