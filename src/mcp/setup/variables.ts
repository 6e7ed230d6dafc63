import type { Environment } from '../../core/settings.ts';

const names = (list: string) => list.trim().split(/\s+/);

/** What errand, the providers and the agent programs read. Some hosts start an MCP server with almost nothing else. */
const FORWARDED = [
  names(`HOME MODEL BASE_URL API_KEY API_KEY_ENV AGENT SUBAGENT ACCESS SANDBOX CONCURRENCY INACTIVITY TOOL_INACTIVITY
    CEILING STARTUP MAX_ITERATIONS MAX_DEPTH MAX_HOPS MAX_TREE_TASKS MAX_TOKENS MAX_COST_USD ENV_ALLOW`).map(
    (name) => `ERRAND_${name}`,
  ),
  names('ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CONFIG_DIR'),
  names('OPENAI_API_KEY OPENAI_BASE_URL CODEX_API_KEY CODEX_HOME'),
  names('GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY GOOGLE_GEMINI_BASE_URL GEMINI_CLI_HOME'),
  names('OPENROUTER_API_KEY OLLAMA_HOST BRAVE_API_KEY TAVILY_API_KEY OPENCODE_CONFIG OPENCODE_CONFIG_DIR HERMES_HOME'),
  names('HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE'),
  names('XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR SSH_AUTH_SOCK'),
].flat();

/** Further settings of the same programs, which are forwarded if the user has them set. */
const OF_THE_SAME_PROGRAMS = /^(ERRAND_(?!TASK)|ANTHROPIC_|OPENAI_|GOOGLE_CLOUD_|CLAUDE_CODE_(USE|DISABLE)_)\w+$/;

/** The names of the variables that a host must pass on to the server. */
export function variablesToForward(env: Environment, extra: string[]): string[] {
  const found = Object.keys(env).filter((name) => OF_THE_SAME_PROGRAMS.test(name));
  const custom = env.ERRAND_API_KEY_ENV ? [env.ERRAND_API_KEY_ENV] : [];
  return [...new Set([...FORWARDED, ...found.sort(), ...custom, ...extra])];
}
