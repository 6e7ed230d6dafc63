import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import installAgents, { PROGRAMS } from '../../test/support/agents/install.ts';
import { useRealAgents } from '../../test/support/agents/real.ts';
import { CLI, ROOT } from '../../test/support/world.ts';

const SOURCES = join(ROOT, 'bench/peers');
const INSTALLED = join(ROOT, '.cache/peers');

// A contender's `command` runs the tasks in a file, and `answers` reads their answers, in order, from what it printed.

export const ERRAND = {
  name: 'errand',
  /** The keeper, whose bill includes the runner's. */
  detaches: 1,
  command: ({ tasksFile }) => [process.execPath, CLI, 'delegate', '--tasks', tasksFile, '--json'],
  answers: (printed) => printed.results.map(({ summary }) => summary),
};
export const BARE = peer('bare `fetch` loop', [process.execPath], 'bare-fetch.js');
export const OPENAI_AGENTS = peer('`@openai/agents`', [process.execPath], 'openai-agents.js');
const AI_SDK = peer('AI SDK `streamText`', [process.execPath], 'ai-sdk.js');
const DEEPAGENTS = peer('`deepagents`', [process.execPath], 'deepagents.js');
const HERMES = {
  // -P keeps the script's folder off the module path.
  ...peer('Hermes `delegate_task`', [join(dirname(PROGRAMS.hermes), 'python'), '-P'], 'hermes.py'),
  /** At nearly a second a subagent, more would take longer than all the rest of the run. */
  skips: ({ subagents, everyMs }) => subagents > 100 || everyMs > 0,
  setUp(world, url, atOnce) {
    useRealAgents(world, url, ['hermes']);
    const file = join(world.home, '.hermes/config.yaml');
    const settings = JSON.parse(world.read(file));
    world.write(file, JSON.stringify({ ...settings, delegation: { max_concurrent_children: atOnce } }));
  },
};

/** Real names, because what errand sends depends on the model. */
const WIRES = [
  { wire: 'Anthropic', model: 'anthropic/claude-sonnet-5-5', key: 'ANTHROPIC_API_KEY', script: 'bare-anthropic.js' },
  { wire: 'OpenAI Responses', model: 'openai/gpt-5.5', key: 'OPENAI_API_KEY', script: 'bare-responses.js' },
  { wire: 'Google', model: 'google/gemini-flash-latest', key: 'GEMINI_API_KEY', script: 'bare-gemini.js' },
];

/** errand and a bare loop, on each API other than chat completions. */
export function wireContenders() {
  copyPeers();
  return WIRES.map(({ wire, model, key, script }) => ({
    wire,
    errand: {
      ...ERRAND,
      name: `errand on ${wire}`,
      setUp: (world) => Object.assign(world.env, { ERRAND_MODEL: model, [key]: 'not-a-real-key' }),
    },
    bare: peer(`bare loop on ${wire}`, [process.execPath], script),
  }));
}

export function bareConversation() {
  copyPeers();
  return peer('bare loop', [process.execPath], 'bare-conversation.js');
}

/** errand and every peer, installed if need be. */
export function contenders() {
  installPeers();
  installAgents();
  return [ERRAND, BARE, AI_SDK, OPENAI_AGENTS, DEEPAGENTS, HERMES];
}

function peer(name, interpreter, script) {
  return {
    name,
    command: ({ url, tasksFile }) => [...interpreter, join(INSTALLED, script), `${url}/v1`, tasksFile],
    answers: (printed) => printed,
  };
}

function copyPeers() {
  cpSync(SOURCES, INSTALLED, { recursive: true });
}

function installPeers() {
  copyPeers();
  const lock = readFileSync(join(SOURCES, 'package-lock.json'), 'utf8');
  const stamp = join(INSTALLED, 'node_modules/.installed');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === lock) return;
  console.error('Installing the peers into .cache/peers');
  const flags = ['--prefix', INSTALLED, '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  execFileSync('npm', ['ci', ...flags], { stdio: ['ignore', 2, 2] });
  writeFileSync(stamp, lock);
}
