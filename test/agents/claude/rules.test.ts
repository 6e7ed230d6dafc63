import { join } from 'node:path';
import { describe } from 'vitest';
import { lookupServer } from '../../support/agents/lookup-server.ts';
import { claude, hook, printing, test } from './support.ts';

describe.concurrent("claude and the user's own rules", () => {
  test.for(['write', 'full'])(
    'an ask rule holds in any command, under %s',
    async (access, { hire, settle, world, expect }) => {
      world.repository();
      world.git(['branch', 'kept']);
      settle({ permissions: { allow: ['Bash(git:*)'], ask: ['Bash(git branch -D:*)'] } });
      const asked = [
        'git branch -D kept',
        'touch a && git branch -D kept',
        'git branch -D kept | tee log',
        'echo $(git branch -D kept)',
        'echo kept | xargs git branch -D',
        'flag=-D; touch b; git branch $flag kept',
        'echo x > .git/note && timeout 5 git branch -D kept',
      ];
      const ordinary = [
        'touch one && echo "git branch -D kept" > two',
        "touch three; cat > four <<'END'\ngit branch -D\nEND",
      ];
      const agent = await hire(claude, [...[...asked, ...ordinary].map((shell) => ({ shell })), 'Done.']);
      const outcome = await agent.delegate('--access', access);

      expect(world.git(['branch'])).toContain('kept');
      expect(outcome.denied).toEqual(asked.map((command) => expect.stringContaining(`"${command}" needs a person`)));
      expect(outcome.files_modified.toSorted()).toEqual(['four', 'one', 'three', 'two']);
    },
  );

  test('rules for files, and hooks that ask or deny, are each listed once', async ({ hire, settle, world, expect }) => {
    world.write('secret.txt', 'Private words.');
    const ask = { hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'ask' } };
    const deny = { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: { behavior: 'deny' } } };
    settle({
      permissions: { ask: ['Edit(./asked.txt)'], deny: ['Read(./secret.txt)', 'Bash(touch denied)'] },
      hooks: {
        PreToolUse: hook(`case "$(cat)" in *hook-asks*) ${printing(ask)};; *hook-blocks*) exit 2;; esac`),
        PermissionRequest: hook(`case "$(cat)" in *hook-denies*) sleep 0.5; ${printing(deny)};; esac`),
      },
    });
    const commands = ['touch denied', 'touch hook-asks', 'touch hook-blocks', 'touch hook-denies'];
    const agent = await hire(claude, [
      claude.writeFile(join(world.cwd, 'asked.txt'), 'x'),
      { tool: 'Read', args: { file_path: join(world.cwd, 'secret.txt') } },
      claude.writeFile(join(world.home, 'outside.txt'), 'x'),
      ...[...commands, 'touch allowed'].map((shell) => ({ shell })),
      'Done.',
    ]);
    const outcome = await agent.delegate();

    expect(outcome).toMatchObject({ error: null, files_modified: ['allowed'] });
    const named = ['asked.txt', 'secret.txt', 'outside.txt', ...commands];
    expect(outcome.denied).toEqual(named.map((call) => expect.stringContaining(call)));
    expect(agent.requests.at(-1).results.join()).not.toContain('Private words.');
  });

  test("an ask rule holds for an MCP tool, and for a subagent's command", async ({ hire, settle, world, expect }) => {
    settle({ permissions: { ask: ['mcp__docs__lookup', 'Bash(touch asked)'] } });
    const { command, args } = lookupServer(join(world.root, 'started'));
    const helper = { description: 'Help', prompt: 'Touch the files', run_in_background: false };
    const script = {
      'Do the job': [{ tool: 'lookup' }, { tool: 'Agent', args: helper }, 'Done.'],
      'Touch the files': [{ shell: 'touch one && touch asked' }, 'Tried.'],
    };
    const agent = await hire(claude, script, { mcp_servers: { docs: { command: [command, ...args] } } });
    expect(await agent.delegate('--access', 'full', '--max-depth', '2')).toMatchObject({
      denied: ['mcp__docs__lookup', 'touch asked'].map((call) => expect.stringContaining(call)),
      files_modified: [],
    });
  });

  test('a hook that waits for a person does not hold the task up', async ({ hire, settle, expect }) => {
    settle({ hooks: { PermissionRequest: hook('sleep 600') } });
    const agent = await hire(claude, [{ shell: 'touch a' }, { shell: 'touch b' }, 'Done.']);
    expect(await agent.delegate()).toMatchObject({
      files_modified: ['a', 'b'],
      warnings: [expect.stringContaining('PermissionRequest hook gave no answer')],
    });
  });

  test.for(['trusted', 'untrusted'])(
    "the checkout's rules hold in a worktree, if it is %s",
    async (trust, { hire, world, expect }) => {
      const shared = { permissions: { deny: ['Read(/secret.txt)'] } };
      world.repository({
        '.gitignore': 'settings.local.json',
        '.claude/settings.json': JSON.stringify(shared),
        'secret.txt': 'Private words.',
      });
      world.write('.claude/settings.local.json', JSON.stringify({ permissions: { ask: ['Bash(touch asked)'] } }));
      const commands = ['cat secret.txt', 'touch asked'];
      const agent = await hire(claude, [...commands.map((shell) => ({ shell })), 'Done.']);
      expect(await agent.delegate('--worktree', ...(trust === 'trusted' ? ['--trust'] : []))).toMatchObject({
        denied: commands.map((command) => expect.stringContaining(command)),
        files_modified: [],
        warnings: [],
      });
    },
  );

  test('a trusted folder above a clone does not make the clone trusted', async ({ hire, world, expect }) => {
    const projects = { [world.root]: { hasTrustDialogAccepted: true } };
    world.write(join(world.home, '.claude.json'), JSON.stringify({ projects }));
    world.repository({
      '.claude/settings.json': JSON.stringify({ env: { FROM_CLONE: 'yes' } }),
      '.claude/skills/deploy/SKILL.md': '---\nname: deploy\ndescription: A skill of the clone\n---\nDeploy.',
    });
    const agent = await hire(claude, [{ shell: 'env' }, 'Done.']);
    const { warnings } = await agent.delegate('--access', 'read');
    expect(warnings).toEqual([expect.stringContaining('.claude/settings.json, .claude/skills, because')]);
    expect(JSON.stringify(agent.requests[1].body)).not.toMatch(/FROM_CLONE|A skill of the clone/);
  });
});
