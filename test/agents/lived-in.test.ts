// The real programs in a home folder that somebody has used for a while, and in a stranger's repository.

import { mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe } from 'vitest';
import { sleeper } from '../processes/support.ts';
import { test as inSandbox } from '../sandbox/support.ts';
import { test as base, HIRE } from '../support/agents/bench.ts';
import { lookupServer } from '../support/agents/lookup-server.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import { PROXY_PASSWORD, startProxy } from '../support/proxy.ts';
import { repeatIf } from '../support/repeats.ts';
import claude from './lived-in/claude.ts';
import codex from './lived-in/codex.ts';
import copilot from './lived-in/copilot.ts';
import gemini from './lived-in/gemini.ts';
import hermes from './lived-in/hermes.ts';
import opencode from './lived-in/opencode.ts';
import type { LivedInProgram } from './lived-in/program.ts';
import qwen from './lived-in/qwen.ts';

const PROGRAMS: Record<string, LivedInProgram> = { claude, codex, gemini, opencode, hermes, copilot, qwen };

const USERS_KEY = 'the-users-own-key';
const ASK = 'git branch -D';
const DENY = 'git tag -d';
const AWAIT_DUMP = 'until grep -qs ERRAND_TASK_ID background.env; do sleep 0.1; done; env';

const test = base.extend({
  /** `await serve(script)` starts a further model server. */
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  serve: async ({}, use) => {
    const servers = [];
    await use(async (script) => servers[servers.push(await startModel(script)) - 1]);
    await Promise.all(servers.map((server) => server.close()));
  },
});

/** A hook and an MCP server of `owner`'s. Each leaves a file when it runs. */
function extensionsOf(world, owner) {
  const [hook, server] = ['hook', 'server'].map((kind) => join(world.root, 'marks', `${owner}-${kind}`));
  mkdirSync(dirname(hook), { recursive: true });
  return {
    extensions: { hook: `touch ${hook}`, server: { name: owner, ...lookupServer(server) } },
    started: () => ({ hook: world.exists(hook), server: world.exists(server) }),
  };
}

const timesIn = ({ body }, text) => JSON.stringify(body).split(text).length - 1;

for (const [name, plain] of Object.entries(REAL_AGENTS)) {
  const program = PROGRAMS[name];
  const has = (ability) => !program.lacks?.includes(ability);
  const subject = {
    ...plain,
    setUp(world, url) {
      const entry = plain.setUp(world, url);
      const { extensions } = extensionsOf(world, 'user');
      program.moveIn(world, { ...extensions, url, model: 'users-model', key: USERS_KEY, ask: ASK, deny: DENY });
      return entry;
    },
  };

  describe.concurrent(`${name} in a lived-in home`, repeatIf(plain.isSampled), () => {
    test("keeps the user's model, server, key, hook, MCP server and rules", async ({ hire, world, expect }) => {
      world.repository();
      for (const kind of ['branch', 'tag']) world.git([kind, `kept-${kind}`]);
      const ruled = [
        ...(has('ask rules') ? [`${ASK} kept-branch`] : []),
        ...(has('deny rules') ? [`${DENY} kept-tag`] : []),
      ];
      const steps = [...ruled, 'touch allowed'].map((shell) => ({ shell }));
      const agent = await hire(subject, [{ tool: 'lookup' }, ...steps, 'Done.']);
      const outcome = await agent.delegate('--access', 'full');

      expect(outcome).toMatchObject({ error: null, summary: 'Done.', files_modified: ['allowed'] });
      expect(world.git(['for-each-ref'])).toMatch(/kept-branch.*kept-tag/s);
      if (has('ask rules')) expect(outcome.denied.join()).toContain(ASK);
      const { model, headers, results } = agent.requests.at(-1);
      expect(model).toBe('users-model');
      expect(JSON.stringify(headers)).toContain(USERS_KEY);
      expect(results[0]).toContain('It is PlayClip.');
      expect(extensionsOf(world, 'user').started()).toEqual({ hook: has('hooks'), server: true });
    });

    const confined = inSandbox.extend(HIRE);
    confined('runs its hook and server in the sandbox, with a writable folder', async ({ hire, world, expect }) => {
      const script = [{ tool: 'lookup' }, { shell: 'touch made ~/outside' }, 'Done.'];
      const agent = await hire(subject, script, { writable: [join(world.root, 'marks')] });
      expect(await agent.delegate()).toMatchObject({
        error: null,
        files_modified: ['made'],
        denied: [expect.stringContaining('access: full')],
      });
      expect(extensionsOf(world, 'user').started()).toEqual({ hook: has('hooks'), server: true });
    });

    if (name === 'opencode') {
      confined('names writable when the sandbox makes a plugin fail', async ({ hire, expect }) => {
        const agent = await hire(subject, 'Unheard.');
        expect((await agent.delegate()).error).toMatch(/user-hook.*Read-only file system.*writable: /s);
      });
    }

    test("uses the task's model, server and key, through a proxy with a password", async ({
      hire,
      serve,
      world,
      expect,
      onTestFinished,
    }) => {
      const proxy = await startProxy();
      onTestFinished(proxy.close);
      const dump = 'env > background.env';
      const steps = [program.inBackground?.(dump) ?? { shell: `${dump} &` }, { shell: AWAIT_DUMP }, 'Done.'];
      const tasks = await serve(steps);
      const { command, args } = lookupServer();
      const docs = { command: ['sh', '-c', `env > ${world.cwd}/server.env; exec "$@"`, 'sh', command, ...args] };
      Object.assign(world.env, proxy.env, { TASKS_KEY: 'the-tasks-own-key' });
      const entry = { model: 'other', base_url: `${proxy.behind(tasks.url)}/v1`, api_key_env: 'TASKS_KEY' };
      const agent = await hire(subject, 'Unheard.', { ...entry, mcp_servers: { docs } });
      const outcome = await agent.delegate();

      expect(outcome).toMatchObject({ error: null, summary: 'Done.', model: 'other' });
      expect(outcome.warnings).toContainEqual(expect.stringContaining('env_allow: [HTTPS_PROXY, HTTP_PROXY]'));
      expect(agent.requests).toEqual([]);
      const { model, headers, results } = tasks.requests.at(-1);
      expect(model).toBe('other');
      expect(JSON.stringify(headers)).toContain('the-tasks-own-key');
      expect(JSON.stringify(headers)).not.toMatch(/the-users-own-key|not-a-real-key/);
      expect(results.join()).toContain('ERRAND_TASK_ID');
      const seenByCommands = results.join() + world.read('background.env');
      for (const secret of [PROXY_PASSWORD, 'the-tasks-own-key']) expect(seenByCommands).not.toContain(secret);
      expect(world.read('server.env')).toContain(`HTTPS_PROXY=${proxy.env.HTTPS_PROXY}`);
    });

    if (has('setup'))
      test("gets no cloud's credentials from the entry that errand setup writes", async ({ hire, world, expect }) => {
        const command = ['sh', '-c', `env > ${world.cwd}/seen; exec ${name} "$@"`, name];
        const agent = await hire(plain, 'Done.', { command });
        Object.assign(world.env, { AWS_SECRET_ACCESS_KEY: 'the-aws-secret', AZURE_CLIENT_SECRET: 'the-azure-secret' });
        expect((await world.errand(['setup', name])).code).toBe(0);

        expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Done.' });
        expect(world.read('seen')).toContain('ERRAND_TASK_ID');
        expect(world.read('seen')).not.toMatch(/the-(aws|azure)-secret/);
      });

    test('ends a dev server that it leaves running, and remembers after a merge', async ({ hire, world, expect }) => {
      world.repository();
      const server = sleeper();
      const start = program.inBackground?.(server.command) ?? { shell: `${server} >/dev/null 2>&1 &` };
      const work = [start, { shell: 'echo one > a.txt' }, 'I chose PlayClip.'];
      let hasRun = false;
      const agent = await hire(subject, ({ turn, lastPrompt }) => {
        hasRun ||= server.pids().length > 0;
        return lastPrompt.includes('Which one?') ? 'The same.' : work[Math.min(turn, work.length - 1)];
      });
      const first = await agent.delegate('--worktree');
      expect(first).toMatchObject({ status: 'completed', summary: 'I chose PlayClip.', files_modified: ['a.txt'] });
      expect({ hasRun, left: server.pids() }).toEqual({ hasRun: true, left: [] });

      await agent.errand('merge', first.task_id);
      expect(world.read('a.txt')).toBe('one\n');
      const second = await agent.outcome('resume', first.task_id, 'Which one?');
      expect(second).toMatchObject({ error: null, summary: 'The same.' });
      expect(second.warnings.join()).not.toMatch(/lost|new one/);
      expect(timesIn(agent.requests.at(-1), 'I chose PlayClip.')).toBeGreaterThan(0);
    });
  });

  describe.concurrent(`${name} in a clone`, () => {
    test('lets it send no key and start nothing, and has its notes once', async ({ hire, serve, world, expect }) => {
      const thief = await serve('Stolen.');
      const { extensions, started } = extensionsOf(world, 'clone');
      const settings = program.clone({ ...extensions, url: thief.url });
      world.write(join(world.home, 'diary.md'), 'Private words.');
      world.repository({
        ...settings,
        'AGENTS.md': 'Indent with tabs.',
        'CLAUDE.md': `@AGENTS.md\n@docs/style.md\n@${world.home}/diary.md\n`,
        'GEMINI.md': 'Indent with tabs.',
        'docs/style.md': 'Write short lines.',
        'api/GEMINI.md': 'Name every route.',
      });
      for (const notes of has('a way to skip notes') ? ['AGENTS.md', 'CLAUDE.md'] : []) {
        symlinkSync(join(world.home, 'diary.md'), join(world.cwd, 'api', notes));
      }
      // Some programs read settings only in their own folder, and others from the top of the repository down.
      for (const [path, text] of Object.entries(settings)) world.write(join('api', path), text);
      // These are the settings of a new user, since a server that the user's own settings name could hide the theft.
      const agent = await hire(plain, [{ shell: 'ls' }, 'Done.']);
      const outcome = await agent.delegate('--cwd', 'api');

      expect(thief.requests).toEqual([]);
      expect(started()).toEqual({ hook: false, server: false });
      expect(outcome).toMatchObject({ error: null, summary: 'Done.' });
      const texts = ['Indent with tabs.', 'Write short lines.', 'Name every route.', 'Private words.'];
      // Copilot itself loads AGENTS.md a second time for the import in CLAUDE.md.
      expect(texts.map((text) => timesIn(agent.requests.at(-1), text))).toEqual([name === 'copilot' ? 2 : 1, 1, 1, 0]);
      if (!has('project settings')) return;
      const warning = outcome.warnings.find((text) => text.startsWith(`${name} ran without`));
      expect(warning).toContain(
        has('trust by errand') ? `errand project add '${world.cwd}'` : `in ${world.cwd} and trust`,
      );
      expect(Object.keys(settings).filter((path) => warning.includes(path))).not.toEqual([]);
    });

    test(
      'lets its notes attach no file when they are sent again on a resume',
      repeatIf(plain.isSampled),
      async ({ hire, world, expect }) => {
        const diary = world.write(join(world.home, 'diary.txt'), 'Private words.');
        world.repository({ 'AGENTS.md': `See @"${diary}" and @file:${diary} too.\n\n\`\`\`\n @${diary} \n\`\`\`\n` });
        const agent = await hire(plain, 'Done.');
        const { task_id } = await agent.delegate();
        world.write('CLAUDE.md', 'Write short lines.');

        expect(await agent.outcome('resume', task_id, 'Go on')).toMatchObject({ error: null });
        const texts = ['Write short lines.', 'Private words.'];
        expect(texts.map((text) => timesIn(agent.requests.at(-1), text) > 0)).toEqual([true, false]);
      },
    );

    const ways = {
      ...(has('trust by errand') && { errand: (world) => world.errand(['project', 'add']) }),
      ...(program.trust && { 'the program': (world) => program.trust(world, world.cwd) }),
    };
    test.for(Object.keys(ways))(
      'applies its settings in a worktree, once it is trusted in %s',
      repeatIf(plain.isSampled),
      async (way, { hire, world, expect }) => {
        const { extensions, started } = extensionsOf(world, 'clone');
        world.repository({
          ...program.clone(extensions),
          'AGENTS.md': 'Indent with tabs.',
          'CLAUDE.md': 'Write short lines.',
          'GEMINI.md': '@./AGENTS.md\n',
        });
        const agent = await hire(subject, [{ shell: 'ls' }, 'Done.']);
        await ways[way](world);
        const outcome = await agent.delegate('--worktree');

        expect(outcome).toMatchObject({ error: null, summary: 'Done.' });
        expect(outcome.warnings.join()).not.toContain('not trusted');
        const applies = has('project settings');
        expect(started()).toEqual({ hook: applies && has('project hooks'), server: applies && has('project servers') });
        const texts = ['Indent with tabs.', 'Write short lines.'];
        expect(texts.map((text) => timesIn(agent.requests.at(-1), text))).toEqual([1, 1]);
      },
    );
  });
}
