import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { JsonObject } from '../../core/json.ts';
import type { Environment } from '../../core/settings.ts';
import { claudeFolder, codexFolder, SERVER_NAME } from '../host-files.ts';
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

/** The `--wait` that setup gives the server. The timeout that setup gives each host is comfortably longer. */
export const LONGEST_WAIT = '25m';
const TIMEOUT_SECONDS = 1800;

/**
 * Gemini CLI passes on every variable except those whose names look like secrets, a few that it lists, and addresses
 * that hold a password.
 */
const HIDDEN_BY_GEMINI =
  /KEY|TOKEN|SECRET|AUTH|PASSW|CRED|CERT|PRIVATE|PROXY|_URL$|(CLIENT|TENANT)_ID$|^(AWS_DEFAULT_REGION|GOOGLE_CLOUD_(PROJECT|ACCOUNT))$/i;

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
          path: join(claudeFolder(env), 'settings.json'),
          list: ['permissions', 'allow'],
          item: `mcp__${SERVER_NAME}`,
        },
      };
    case 'codex':
      return {
        paths: [join(codexFolder(env), 'config.toml')],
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
      const configFolder = folder('OPENCODE_CONFIG_DIR', openCodeFolder(env));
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

/** The folder whose settings OpenCode reads whatever other files it is given. */
export function openCodeFolder(env: Environment): string {
  return resolve(env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config'), 'opencode');
}

function openCodeFiles(folder: string): string[] {
  const existing = ['opencode.jsonc', 'opencode.json'].map((name) => join(folder, name)).filter(existsSync);
  return existing.length > 0 ? existing : [join(folder, 'opencode.json')];
}
