// The variables that errand's MCP server needs from its host. Some hosts start a server with almost no variables, apart
// from those that its entry names.

import { errandHome } from '../config/home.ts';
import { readUserSettings } from '../config/settings-file.ts';
import { ALL_CLOUDS, cloudVariables } from '../core/clouds.ts';
import { NETWORK_VARIABLES } from '../core/proxy.ts';
import { settingsAt } from '../core/settings/lists.ts';
import type { Environment } from '../core/settings.ts';
import { PROVIDER_KEYS } from '../drivers/acp/dialects/dialect.ts';
import { PROVIDERS } from '../drivers/builtin/providers.ts';
import { variablesIn } from '../tools/secrets.ts';

/** The logins and folders of the agent programs, and the other variables that are in no table. */
const OTHERS = `
  ERRAND_HOME ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CONFIG_DIR CODEX_API_KEY CODEX_HOME GEMINI_CLI_HOME
  OPENCODE_CONFIG OPENCODE_CONFIG_DIR HERMES_HOME OLLAMA_HOST BRAVE_API_KEY TAVILY_API_KEY SEARXNG_URL
  XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS`
  .trim()
  .split(/\s+/);

/** Further variables of the same programs and clouds. These are forwarded only if they are set when setup runs. */
const FORWARDED_IF_SET =
  /^(ERRAND_(?!TASK|SOCKET)|ANTHROPIC_|OPENAI_|COPILOT_(?=HOME|MODEL|OFFLINE|PROVIDER|GITHUB)|QWEN_(?=HOME|RUNTIME)|DASHSCOPE_|AWS_|AZURE_|GOOGLE_CLOUD_|VERTEX_|CLAUDE_CODE_(USE|DISABLE|SKIP)_)\w+$/;

/** The names of the variables that a host must pass on to the server. */
export async function variablesToForward(env: Environment): Promise<string[]> {
  const names = [
    ...settingsAt('env').map(({ name }) => `ERRAND_${name.toUpperCase()}`),
    ...Object.values(PROVIDERS).flatMap(({ keyVariables, urlVariable = [] }) => keyVariables.concat(urlVariable)),
    ...Object.values(PROVIDER_KEYS).flat(),
    ...cloudVariables(ALL_CLOUDS),
    ...NETWORK_VARIABLES,
    ...OTHERS,
    ...Object.keys(env)
      .filter((name) => FORWARDED_IF_SET.test(name))
      .sort(),
    ...(await namedInSettings(env)),
  ];
  return [...new Set(names)];
}

/** The variables that the user's own settings of errand refer to. A broken file is for `errand doctor` to report. */
async function namedInSettings(env: Environment): Promise<string[]> {
  const user = await readUserSettings(errandHome(env)).catch(() => undefined);
  const agents = Object.values(user?.agents ?? {});
  const servers = agents.flatMap(({ mcp_servers = {} }) => Object.values(mcp_servers));
  const names = [
    env.ERRAND_API_KEY_ENV,
    user?.cluster?.api_key_env,
    ...[user, ...agents].flatMap((layer) => [layer?.api_key_env, ...(layer?.env_allow ?? [])]),
    ...servers.flatMap((server) => variablesIn('url' in server ? server.headers : server.env)),
  ];
  const setWithPrefix = (prefix: string) => Object.keys(env).filter((name) => name.startsWith(prefix));
  return names
    .flatMap((name = '') => (name.endsWith('*') ? setWithPrefix(name.slice(0, -1)) : name))
    .filter((name) => /^\w+$/.test(name));
}
