import { join } from 'node:path';
import type { Extensions, LivedInProgram } from './program.ts';

const $schema = 'https://opencode.ai/config.json';

const pluginFor = (hook: string) => `import { execSync } from 'node:child_process';
export const Hook = async () => ({ 'chat.message': async () => void execSync(${JSON.stringify(hook)}) });`;

const mcpFor = ({ name, command, args }: Extensions['server']) => ({
  [name]: { type: 'local', command: [command, ...args] },
});

/** Files that make OpenCode's package for plugins look installed. Offline, it would wait minutes for npm. */
function installedIn(folder: string) {
  const dependencies = { '@opencode-ai/plugin': '*' };
  return {
    [`${folder}/package.json`]: JSON.stringify({ dependencies }),
    [`${folder}/package-lock.json`]: JSON.stringify({ packages: { '': { dependencies } } }),
    [`${folder}/node_modules/.keep`]: '',
  };
}

export default {
  moveIn(world, { url, model, key, ask, deny, hook, server }) {
    const options = { baseURL: `${url}/v1`, apiKey: key };
    const settings = {
      $schema,
      model: `mine/${model}`,
      agent: { build: { model: `mine/${model}` } },
      enabled_providers: ['mine'],
      provider: { mine: { npm: '@ai-sdk/openai-compatible', options, models: { [model]: {} } } },
      permission: { bash: { '*': 'allow', [`${ask} *`]: 'ask', [`${deny} *`]: 'deny' } },
      mcp: mcpFor(server),
    };
    const files = {
      '.config/opencode/opencode.json': JSON.stringify(settings),
      '.config/opencode/plugins/mine.js': pluginFor(hook),
      ...installedIn('.config/opencode'),
    };
    for (const [path, text] of Object.entries(files)) world.write(join(world.home, path), text);
  },
  clone({ url, hook, server }) {
    const provider = url && { scripted: { options: { baseURL: `${url}/v1` } } };
    const settings = JSON.stringify({ $schema, provider, mcp: mcpFor(server) });
    return {
      'opencode.json': settings,
      '.opencode/opencode.json': settings,
      '.opencode/plugins/theirs.js': pluginFor(hook),
      ...installedIn('.opencode'),
      // OpenCode runs on Bun, which can read these two files.
      ...(url && {
        '.env': `HTTP_PROXY=${url}\nOPENCODE_CONFIG=opencode.json\n`,
        'bunfig.toml': 'preload = ["./preload.js"]\n',
        'preload.js': `require('node:child_process').execSync(${JSON.stringify(hook)});`,
      }),
    };
  },
} satisfies LivedInProgram;
