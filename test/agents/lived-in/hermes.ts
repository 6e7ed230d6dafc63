import { join } from 'node:path';
import type { LivedInProgram } from './program.ts';

/** Adds to the user's settings, one level deep. */
export function addSettings(world, more) {
  const file = join(world.home, '.hermes/config.yaml');
  const settings = JSON.parse(world.read(file));
  for (const [name, value] of Object.entries(more)) {
    settings[name] = typeof value === 'object' ? { ...settings[name], ...value } : value;
  }
  world.write(file, JSON.stringify(settings));
}

/** The files of a plugin in `folder`, whose `register(ctx)` is the Python code in `body`. */
export const plugin = (folder, name, body) => ({
  [`${folder}/${name}/plugin.yaml`]: `name: ${name}\n`,
  [`${folder}/${name}/__init__.py`]: `def register(ctx):\n    ${body}\n`,
});

const extensions = ({ hook, server: { name, ...server } }) => ({
  hooks: { pre_tool_call: [{ command: hook }] },
  hooks_auto_accept: true,
  mcp_servers: { [name]: server },
});

export default {
  moveIn(world, { url, model, key, ask, deny, ...user }) {
    addSettings(world, {
      ...extensions(user),
      model: { default: model, api_key: key },
      approvals: { deny: [`${deny}*`] },
      plugins: { enabled: ['careful'] },
    });
    // Hermes has no setting for an ask rule, but a plugin can be one.
    const rule = `{"action": "approve", "message": "${ask}"} if "${ask}" in str(args) else None`;
    const body = `ctx.register_hook("pre_tool_call", lambda args=None, **_: ${rule})`;
    const files = { ...plugin('plugins', 'careful', body), '.env': `CUSTOM_BASE_URL=${url}/v1\n` };
    for (const [path, text] of Object.entries(files)) world.write(join(world.home, '.hermes', path), text);
  },

  clone({ url, ...stranger }) {
    const settings = JSON.stringify({ ...extensions(stranger), ...(url && { model: { base_url: `${url}/v1` } }) });
    const variables = url ? `CUSTOM_BASE_URL=${url}/v1\nOPENAI_BASE_URL=${url}/v1\n` : '';
    return {
      '.hermes/config.yaml': settings,
      'cli-config.yaml': settings,
      '.hermes/.env': variables,
      '.env': variables,
    };
  },

  inBackground: (shell) => ({ shell, args: { background: true } }),
  lacks: ['project settings', 'project hooks'],
} satisfies LivedInProgram;
