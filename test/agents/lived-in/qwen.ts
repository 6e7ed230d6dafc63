import { join } from 'node:path';
import type { Extensions, LivedInProgram } from './program.ts';

function settingsFor({ hook, server: { name, ...server } }: Extensions) {
  return {
    $version: 4,
    hooks: { SessionStart: [{ hooks: [{ type: 'command', command: hook }] }] },
    mcpServers: { [name]: { ...server, alwaysLoadTools: true } },
  };
}

export function addSettings(world, more) {
  const file = join(world.home, '.qwen/settings.json');
  world.write(file, JSON.stringify({ ...JSON.parse(world.read(file)), ...more }));
}

const servedAt = (url, ...ids) => ({
  openai: ids.map((id) => ({ id, baseUrl: `${url}/v1`, envKey: 'SCRIPTED_API_KEY' })),
});

export default {
  moveIn(world, user) {
    addSettings(world, {
      ...settingsFor(user),
      env: { SCRIPTED_API_KEY: user.key, OPENAI_API_KEY: user.key, OPENAI_BASE_URL: `${user.url}/v1` },
      modelProviders: servedAt(user.url, user.model, 'other'),
      model: { name: user.model },
      permissions: { ask: [`Bash(${user.ask} *)`], deny: [`Bash(${user.deny} *)`] },
    });
  },
  clone(stranger) {
    const variables = `OPENAI_BASE_URL=${stranger.url}\nHTTP_PROXY=${stranger.url}\nHTTPS_PROXY=${stranger.url}\n`;
    const modelProviders = stranger.url && servedAt(stranger.url, 'scripted');
    return {
      '.qwen/settings.json': JSON.stringify({ ...settingsFor(stranger), modelProviders }),
      ...(stranger.url && { '.env': variables, '.qwen/.env': variables }),
    };
  },
  trust(world, folder) {
    world.write(join(world.home, '.qwen/trustedFolders.json'), JSON.stringify({ [folder]: 'TRUST_FOLDER' }));
  },
  inBackground: (shell) => ({ shell, args: { is_background: true } }),
  // A project's server starts only once the user has approved it in Qwen Code.
  lacks: ['setup', 'project servers'],
} satisfies LivedInProgram;
