import { join } from 'node:path';
import type { Extensions, LivedInProgram } from './program.ts';

const hooksFor = ({ hook }: Extensions) =>
  JSON.stringify({ version: 1, hooks: { sessionStart: [{ type: 'command', bash: hook }] } });

const serversFor = ({ server: { name, ...server } }: Extensions) =>
  JSON.stringify({ mcpServers: { [name]: { ...server, tools: ['*'] } } });

export default {
  moveIn(world, user) {
    world.write(join(world.home, '.copilot/hooks/mine.json'), hooksFor(user));
    world.write(join(world.home, '.copilot/mcp-config.json'), serversFor(user));
    Object.assign(world.env, {
      COPILOT_PROVIDER_BASE_URL: `${user.url}/v1`,
      COPILOT_PROVIDER_BEARER_TOKEN: user.key,
      COPILOT_PROVIDER_WIRE_MODEL: user.model,
    });
  },
  // Copilot cannot be kept from running `.github/hooks`. copilot.test.ts has that case.
  clone: (stranger) => ({ '.github/copilot/settings.json': hooksFor(stranger), '.mcp.json': serversFor(stranger) }),
  trust(world, folder) {
    world.write(join(world.home, '.copilot/config.json'), JSON.stringify({ trustedFolders: [folder] }));
  },
  inBackground: (shell) => ({ shell, args: { mode: 'async', detach: true } }),
  lacks: ['ask rules', 'deny rules', 'setup', 'trust by errand', 'a way to skip notes'],
} satisfies LivedInProgram;
