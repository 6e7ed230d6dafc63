import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { COPILOT_CACHE, PROGRAMS } from './install.ts';

/** The key that each program is given. Each differs, so that a test can tell whose key went where. */
const KEYS = {
  claude: 'sk-ant-not-a-real-key',
  codex: 'sk-openai-not-a-real-key',
  gemini: 'gemini-not-a-real-key',
  opencode: 'opencode-not-a-real-key',
  hermes: 'hermes-not-a-real-key',
  copilot: 'copilot-not-a-real-key',
  qwen: 'qwen-not-a-real-key',
};

// The settings that someone would have who uses each program with a model server of their own.
const SET_UP = {
  claude(world, url) {
    Object.assign(world.env, {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEYS.claude,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    });
  },
  codex(world, url) {
    world.env.OPENAI_API_KEY = KEYS.codex;
    // A model that Codex does not know is offered a plain shell tool, which a script can call.
    const settings = [
      'model = "scripted"',
      'model_provider = "scripted"',
      'check_for_update_on_startup = false',
      '[analytics]',
      'enabled = false',
      '[features]',
      'plugins = false',
      '[model_providers.scripted]',
      'name = "scripted"',
      `base_url = "${url}/v1"`,
      'env_key = "OPENAI_API_KEY"',
      'wire_api = "responses"',
    ];
    world.write(join(world.home, '.codex/config.toml'), `${settings.join('\n')}\n`);
  },
  gemini(world, url) {
    Object.assign(world.env, { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEYS.gemini });
    writeJson(world, '.gemini/settings.json', {
      model: { name: 'gemini-2.5-flash' },
      security: { auth: { selectedType: 'gemini-api-key' } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    });
  },
  opencode(world, url) {
    Object.assign(world.env, { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1' });
    const options = { baseURL: `${url}/v1`, apiKey: KEYS.opencode };
    writeJson(world, '.config/opencode/opencode.json', {
      $schema: 'https://opencode.ai/config.json',
      model: 'scripted/scripted',
      provider: { scripted: { npm: '@ai-sdk/openai-compatible', options, models: { scripted: {}, other: {} } } },
    });
  },
  hermes(world, url) {
    const model = { provider: 'custom', default: 'scripted', base_url: `${url}/v1`, api_key: KEYS.hermes };
    writeJson(world, '.hermes/config.yaml', {
      model: { ...model, context_length: 200_000 },
      security: { tirith_enabled: false, allow_lazy_installs: false },
    });
  },
  copilot(world, url) {
    Object.assign(world.env, {
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
      COPILOT_PROVIDER_API_KEY: KEYS.copilot,
      COPILOT_MODEL: 'scripted',
      COPILOT_OFFLINE: 'true',
      COPILOT_PKG_CACHE_HOME: COPILOT_CACHE,
    });
  },
  qwen(world, url) {
    writeJson(world, '.qwen/settings.json', {
      $version: 4,
      env: { SCRIPTED_API_KEY: KEYS.qwen },
      modelProviders: {
        openai: ['scripted', 'other'].map((id) => ({ id, baseUrl: `${url}/v1`, envKey: 'SCRIPTED_API_KEY' })),
      },
      model: { name: 'scripted' },
      security: { auth: { selectedType: 'openai' } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
    });
  },
};

/** The arguments with which each program answers one prompt and exits. */
export const HEADLESS = {
  claude: ['-p'],
  codex: ['exec', '--skip-git-repo-check'],
  gemini: ['--skip-trust', '-p'],
  opencode: ['run'],
  hermes: ['chat', '-Q', '-q'],
};

const writeWith = (tool, field) => (path, content) => ({ tool, args: { [field]: path, content } });

const TRAITS = {
  claude: {
    conversationsIn: '.claude/projects',
    startMs: 2000,
    windowMs: 3000,
    writeFile: writeWith('Write', 'file_path'),
  },
  codex: {
    conversationsIn: '.codex/sessions',
    startMs: 3000,
    windowMs: 3000,
    writeFile: (path, content) => ({
      shell: `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${content}*** End Patch\nEND`,
    }),
    // Its shell tool otherwise returns to the model after ten seconds.
    patientShell: { yield_time_ms: 30_000 },
  },
  gemini: {
    conversationsIn: '.gemini/tmp',
    startMs: 6000,
    windowMs: 4000,
    writeFile: writeWith('write_file', 'file_path'),
  },
  opencode: {
    conversationsIn: '.local/share/opencode',
    startMs: 12_000,
    isSlow: true,
    windowMs: 6000,
    writeFile: writeWith('write', 'filePath'),
  },
  hermes: {
    conversationsIn: '.hermes/state.db',
    startMs: 8000,
    isSlow: true,
    windowMs: 4000,
    writeFile: writeWith('write_file', 'path'),
    lacks: ['approval of commands', 'subagents to hide'],
  },
  copilot: {
    conversationsIn: '.copilot/session-state',
    startMs: 3000,
    isSlow: true,
    isSampled: true,
    windowMs: 3000,
    writeFile: (path, file_text) => ({ tool: 'create', args: { path, file_text } }),
    // Its shell tool otherwise returns to the model after thirty seconds.
    patientShell: { initial_wait: 300 },
    // It sends an empty answer back with no content, which OpenAI's API refuses.
    emptyAnswerEndsAs: 'provider_error',
  },
  qwen: {
    conversationsIn: '.qwen/projects',
    startMs: 8000,
    isSlow: true,
    isSampled: true,
    windowMs: 5000,
    writeFile: writeWith('write_file', 'file_path'),
  },
};

/** The real programs, as subjects for `bench.ts`. */
export const REAL_AGENTS = Object.fromEntries(
  Object.entries(TRAITS).map(([name, traits]) => [
    name,
    {
      name,
      ...traits,
      setUp(world, url) {
        useRealAgents(world, url, [name]);
        return { driver: name };
      },
    },
  ]),
);

/**
 * Puts real agent programs on the world's PATH, each set up to use the model server at `url`.
 * Only tests under test/agents and test/web have them installed.
 */
export function useRealAgents(world, url, names = Object.keys(PROGRAMS)) {
  for (const name of names) {
    if (!existsSync(join(world.bin, name))) symlinkSync(PROGRAMS[name], join(world.bin, name));
    SET_UP[name](world, url);
  }
}

function writeJson(world, path, value) {
  world.write(join(world.home, path), `${JSON.stringify(value, null, 2)}\n`);
}
