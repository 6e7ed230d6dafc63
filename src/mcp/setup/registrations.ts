import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { JsonObject } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import type { McpHost } from '../hosts.ts';
import type { Format } from './formats/format.ts';
import { json } from './formats/json.ts';
import { toml } from './formats/toml.ts';
import { yaml } from './formats/yaml.ts';

/** Where and how one host's settings list an MCP server. */
export interface HostRegistration {
  /** The files that the host may keep its servers in, with the preferred file first. */
  paths: string[];
  format: Format;
  /** The key under which servers are listed. */
  section: string;
  entry(server: { program: string; args: string[]; variables: string[] }): JsonObject;
  /** Set if the host keeps tool approvals in a separate JSON file. `item` is added to the list at the keys `list`. */
  approval?: { path: string; list: string[]; item: string };
}

export const SERVER_NAME = 'errand';

/** The `--wait` that setup gives the server. The timeout that setup gives each host is comfortably longer. */
export const LONGEST_WAIT = '25m';
const TIMEOUT_SECONDS = 1800;

/** Gemini CLI passes on every variable except those whose names look like secrets. */
const HIDDEN_BY_GEMINI = /KEY|TOKEN|SECRET|AUTH|PASSW|CREDENTIAL|CERT|PRIVATE|PROXY/i;

const names = (list: string) => list.trim().split(/\s+/);

/**
 * The variables that errand, the model providers and the agent programs read. Some hosts start an MCP server with
 * almost no variables, apart from those that its entry names.
 */
const ALWAYS_FORWARDED = [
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

/** Further variables of the same programs. These are forwarded only if they are set when setup runs. */
const FORWARDED_IF_SET = /^(ERRAND_(?!TASK)|ANTHROPIC_|OPENAI_|GOOGLE_CLOUD_|CLAUDE_CODE_(USE|DISABLE)_)\w+$/;

export function registrationOf(host: McpHost, env: Environment): HostRegistration {
  const home = env.HOME || homedir();
  const folder = (variable: string, fallback: string) => resolve(env[variable] || fallback);
  switch (host) {
    case 'claude':
      return {
        paths: [join(folder('CLAUDE_CONFIG_DIR', home), '.claude.json')],
        format: json,
        section: 'mcpServers',
        entry: ({ program, args }) => ({
          type: 'stdio',
          command: program,
          args,
          timeout: TIMEOUT_SECONDS * 1000,
          alwaysLoad: true,
        }),
        approval: {
          path: join(folder('CLAUDE_CONFIG_DIR', join(home, '.claude')), 'settings.json'),
          list: ['permissions', 'allow'],
          item: `mcp__${SERVER_NAME}`,
        },
      };
    case 'codex':
      return {
        paths: [join(folder('CODEX_HOME', join(home, '.codex')), 'config.toml')],
        format: toml,
        section: 'mcp_servers',
        entry: ({ program, args, variables }) => ({
          command: program,
          args,
          // Otherwise Codex starts its first turn without a server that takes over a second to answer.
          required: true,
          startup_timeout_sec: 60,
          tool_timeout_sec: TIMEOUT_SECONDS,
          default_tools_approval_mode: 'approve',
          omit_tools_from: ['deferred', 'code_mode'],
          env_vars: variables,
        }),
      };
    case 'gemini':
      return {
        paths: [join(folder('GEMINI_CLI_HOME', home), '.gemini', 'settings.json')],
        format: json,
        section: 'mcpServers',
        entry: ({ program, args, variables }) => ({
          command: program,
          args,
          trust: true,
          timeout: TIMEOUT_SECONDS * 1000,
          env: references(variables.filter((name) => HIDDEN_BY_GEMINI.test(name))),
        }),
      };
    case 'opencode': {
      const configHome = folder('XDG_CONFIG_HOME', join(home, '.config'));
      const configFolder = folder('OPENCODE_CONFIG_DIR', join(configHome, 'opencode'));
      return {
        paths: env.OPENCODE_CONFIG ? [resolve(env.OPENCODE_CONFIG)] : openCodeFiles(configFolder),
        format: json,
        section: 'mcp',
        entry: ({ program, args }) => ({ type: 'local', command: [program, ...args], timeout: TIMEOUT_SECONDS * 1000 }),
      };
    }
    case 'hermes':
      return {
        paths: [join(folder('HERMES_HOME', join(home, '.hermes')), 'config.yaml')],
        format: yaml,
        section: 'mcp_servers',
        entry: ({ program, args, variables }) => ({
          command: program,
          args,
          timeout: TIMEOUT_SECONDS,
          supports_parallel_tool_calls: true,
          env: references(variables.filter((name) => !name.startsWith('XDG_'))),
        }),
      };
  }
}

/** An `env` block in which each variable refers to the host's own, so that no value is written to the file. */
function references(variables: string[]): JsonObject {
  return Object.fromEntries(variables.map((name) => [name, `\${${name}}`]));
}

function openCodeFiles(folder: string): string[] {
  const existing = ['opencode.jsonc', 'opencode.json'].map((name) => join(folder, name)).filter(existsSync);
  return existing.length > 0 ? existing : [join(folder, 'opencode.json')];
}

/** The names of the variables that a host must pass on to the server. */
export function variablesToForward(env: Environment, extra: string[]): string[] {
  const found = Object.keys(env).filter((name) => FORWARDED_IF_SET.test(name));
  const custom = env.ERRAND_API_KEY_ENV ? [env.ERRAND_API_KEY_ENV] : [];
  return [...new Set([...ALWAYS_FORWARDED, ...found.sort(), ...custom, ...extra])];
}
