import { join } from 'node:path';
import { describe } from 'vitest';
import { test } from '../support/agents/bench.ts';
import { lookupServer } from '../support/agents/lookup-server.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';
import { startModel } from '../support/model.ts';
import { repeatIf } from '../support/repeats.ts';
import { addSettings } from './lived-in/qwen.ts';

const DOCS = lookupServer();

/**
 * Gives each program an MCP server in the project's settings, or in the user's if the program has no project settings.
 */
const ADD_SERVER = {
  claude: (world) => world.write('.mcp.json', JSON.stringify({ mcpServers: { docs: { ...DOCS, alwaysLoad: true } } })),
  codex(world) {
    const file = join(world.home, '.codex/config.toml');
    world.write(file, `${world.read(file)}[mcp_servers.docs]\ncommand = "node"\nargs = ${JSON.stringify(DOCS.args)}\n`);
  },
  gemini: (world) => world.write('.gemini/settings.json', JSON.stringify({ mcpServers: { docs: DOCS } })),
  opencode(world) {
    const docs = { type: 'local', command: ['node', ...DOCS.args] };
    world.write('opencode.json', JSON.stringify({ $schema: 'https://opencode.ai/config.json', mcp: { docs } }));
  },
  hermes(world) {
    const file = join(world.home, '.hermes/config.yaml');
    world.write(file, JSON.stringify({ ...JSON.parse(world.read(file)), mcp_servers: { docs: DOCS } }));
  },
  copilot(world) {
    const mcpServers = { docs: { ...DOCS, tools: ['*'] } };
    world.write(join(world.home, '.copilot/mcp-config.json'), JSON.stringify({ mcpServers }));
  },
  qwen: (world) => addSettings(world, { mcpServers: { docs: { ...DOCS, alwaysLoadTools: true } } }),
};
const USER_SETTINGS = {
  claude: '.claude/settings.json',
  codex: '.codex/config.toml',
  gemini: '.gemini/settings.json',
  opencode: '.config/opencode/opencode.json',
  hermes: '.hermes/config.yaml',
  copilot: '.copilot/settings.json',
  qwen: '.qwen/settings.json',
};

describe.concurrent.each(Object.entries(REAL_AGENTS))('%s', (name, subject) => {
  test(
    "keeps its own MCP servers and the project's notes, and changes no settings",
    repeatIf(subject.isSlow),
    async ({ hire, world, expect }) => {
      const agent = await hire(subject, [{ tool: 'lookup' }, 'Done.']);
      ADD_SERVER[name](world);
      for (const notes of ['AGENTS.md', 'CLAUDE.md', 'GEMINI.md']) world.write(notes, 'Indent with tabs.');
      const settings = () => world.exists(file) && world.read(file);
      const file = join(world.home, USER_SETTINGS[name]);
      const before = settings();

      expect(await agent.delegate('--trust')).toMatchObject({ error: null, denied: [], files_modified: [] });
      expect(agent.requests.at(-1).results.join()).toContain('It is PlayClip.');
      expect(JSON.stringify(agent.requests[0].body)).toContain('Indent with tabs.');
      expect(settings()).toBe(before);
    },
  );

  test(
    'takes its model, server and key from its entry',
    repeatIf(subject.isSlow),
    async ({ hire, world, expect, onTestFinished }) => {
      const other = await startModel([{ shell: 'env' }, 'Done.']);
      onTestFinished(() => other.close());
      world.env.OTHER_KEY = 'the-other-servers-key';
      const agent = await hire(subject, 'Unheard.', {
        model: 'other',
        base_url: `${other.url}/v1`,
        api_key_env: 'OTHER_KEY',
      });

      expect(await agent.delegate()).toMatchObject({ error: null, summary: 'Done.', model: 'other' });
      expect(agent.requests).toEqual([]);
      const { model, headers, results } = other.requests.at(-1);
      expect(model).toBe('other');
      expect(JSON.stringify(headers)).toContain('the-other-servers-key');
      expect(JSON.stringify(headers)).not.toContain('not-a-real-key');
      expect(results.join()).toContain('ERRAND_TASK_ID');
      expect(results.join()).not.toMatch(/the-other-servers-key|not-a-real-key/);
    },
  );
});
