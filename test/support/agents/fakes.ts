import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const programOf = (name) => fileURLToPath(new URL(`fake/${name}.js`, import.meta.url));
const writeFile = (path, content) => ({ tool: 'write_file', args: { path, content } });

function fake(name, program, { entry = () => ({}), lacks = [] } = {}) {
  return {
    name,
    writeFile,
    windowMs: 1500,
    startMs: 1500,
    conversationsIn: '.fake-agent',
    lacks: ['subagents to hide', ...lacks],
    setUp(world, url) {
      symlinkSync(programOf(program), join(world.bin, name));
      world.env.FAKE_MODEL_URL = url;
      return entry(world);
    },
  };
}

/** Each driver with a stand-in for its program, as subjects for `bench.ts`. `acp` is an agent with no preset. */
export const FAKES = {
  builtin: {
    name: 'builtin',
    writeFile,
    windowMs: 1500,
    startMs: 1500,
    lacks: ['transcript'],
    setUp: (_, url) => ({ model: 'scripted', base_url: `${url}/v1` }),
  },
  claude: fake('claude', 'claude'),
  codex: fake('codex', 'codex'),
  gemini: fake('gemini', 'acp'),
  acp: fake('other', 'acp', {
    entry: () => ({ driver: 'acp', command: ['other'] }),
    lacks: ['transcript', 'usage by request'],
  }),
  command: fake('script', 'command', {
    entry: (world) => ({ driver: 'command', command: ['script'], transcript: join(world.home, 'command.log') }),
    lacks: ['conversation', 'events', 'approvals', 'approval of commands', 'usage by request'],
  }),
};

/** A step that makes a fake program misbehave. `fake/tricks.js` lists the ways. */
export const trick = (args) => ({ tool: 'trick', args });
