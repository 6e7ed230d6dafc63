// The commands that offer errand to a coding agent: mcp serves it, and setup registers that server with the agent.

import { realpathSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Argument, type Command, Option } from 'commander';
import { ACCESS_LEVELS, type Access } from '../../core/access.ts';
import { parseDuration } from '../../core/duration.ts';
import { ErrandError } from '../../core/errors.ts';
import { MCP_HOSTS, type McpHost } from '../../mcp/hosts.ts';
import type { SetupResult } from '../../mcp/setup/index.ts';
import type * as Stdio from '../../mcp/stdio.ts';
import { findProgram } from '../../processes/programs.ts';
import { currentFolder } from '../connect.ts';
import { addSubmitFlags, type SubmitFlags, toList } from '../flags.ts';
import { print } from '../output.ts';
import { readSchema } from '../submit.ts';

/** The server is built as one file of its own, so that an upgrade cannot remove code that a running server needs. */
const SERVER_BUNDLE = new URL('mcp-server.js', import.meta.url).href;

const DRY_RUN_VERBS = { added: 'Would add', updated: 'Would update', removed: 'Would remove' };
const VERBS = { added: 'Added', updated: 'Updated', removed: 'Removed' };

export function addMcpCommand(program: Command): void {
  const command = program
    .command('mcp')
    .summary('Serve errand to a coding agent, over stdio')
    .description(
      'Serve errand to a coding agent, over stdio. --access is the most that it may hand on, --cwd is its folder, ' +
        '--wait is the longest that one call waits, and the other settings are defaults for its calls.',
    )
    .addOption(new Option('--host <name>', 'the agent that calls, if its handshake does not tell').choices(MCP_HOSTS))
    .option('--no-wake', "never wake the agent's idle sessions")
    .action(serveMcp);
  addSubmitFlags(command, { except: ['detach', 'id'] });
}

async function serveMcp(flags: SubmitFlags & { host?: McpHost; wake: boolean }): Promise<void> {
  const { host, wake, wait, trust, access, cwd: folder = '.', output_schema, ...settings } = flags;
  const cwd = resolve(currentFolder(), folder);
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ErrandError('not_found', `--cwd is not a folder: ${cwd}`);
  }
  const defaults =
    output_schema === undefined ? settings : { ...settings, output_schema: await readSchema(output_schema) };
  const env = Object.fromEntries(Object.entries(process.env).filter(([name, value]) => isSet(name, value)));
  const waitMs = wait ?? (env.ERRAND_MCP_WAIT ? parseDuration(env.ERRAND_MCP_WAIT, 'ERRAND_MCP_WAIT') : undefined);

  const { serveHost }: typeof Stdio = await import(SERVER_BUNDLE);
  await serveHost({ caller: { cwd, host, access, trust, defaults }, waitMs, env, wake });
  process.exit();
}

/**
 * Whether a variable has a real value. When a host is told to forward a variable that is not set, Gemini CLI passes an
 * empty value, and Hermes passes the text `${NAME}`.
 */
function isSet(name: string, value: string | undefined): boolean {
  return value !== '' && value !== `\${${name}}`;
}

interface SetupFlags {
  access?: Access;
  env?: string[];
  wake: boolean;
  remove?: boolean;
  dryRun?: boolean;
}

export function addSetupCommand(program: Command): void {
  program
    .command('setup')
    .description("Register errand's MCP server with a coding agent")
    .addArgument(new Argument('<host>', 'the agent').choices(MCP_HOSTS))
    .addOption(new Option('--access <level>', 'the most that the agent may hand on').choices(ACCESS_LEVELS))
    .option('--env <names>', 'further variables to forward, with commas between', toList)
    .option('--no-wake', "leave out what wakes the agent's idle sessions when their background work ends")
    .addOption(new Option('--remove', 'take the server out again').conflicts(['access', 'env']))
    .option('--dry-run', 'show what would change, and write nothing')
    .action(async (host: McpHost, { env: forward, ...flags }: SetupFlags) => {
      const { setUp } = await import('../../mcp/setup/index.ts');
      const launcher = { node: stableNodePath(), script: fileURLToPath(new URL('cli.js', import.meta.url)) };
      const options = { ...flags, forward, launcher, env: process.env, cwd: currentFolder() };
      await print(await setUp(host, options), setupLines);
    });
}

/**
 * Returns a path to Node that survives an upgrade of Node. Homebrew deletes the versioned folder at each upgrade, but
 * keeps its link on the PATH.
 */
function stableNodePath(): string {
  const onPath = process.execPath.includes('/Cellar/') && findProgram('node', { env: process.env, cwd: '/' });
  return onPath && realpathSync(onPath) === process.execPath ? onPath : process.execPath;
}

function setupLines({ host, dry_run, files, warnings }: SetupResult): string[] {
  const lines = files.flatMap(({ path, change, setting, value }) => {
    if (change === 'unchanged') return [];
    const heading = `${(dry_run ? DRY_RUN_VERBS : VERBS)[change]} errand's entry at ${setting} in ${path}`;
    return dry_run && value !== undefined ? [heading, ...JSON.stringify(value, null, 2).split('\n')] : heading;
  });
  const isUnchanged = (path: string) => files.every((file) => file.path !== path || file.change === 'unchanged');
  const unchanged = [...new Set(files.map(({ path }) => path))].filter(isUnchanged);
  lines.push(...unchanged.map((path) => `Nothing to change in ${path}`));
  const changed = !dry_run && files.some(({ change }) => change !== 'unchanged');
  if (changed) lines.push(`It takes effect the next time that ${host} starts.`);
  return [...lines, ...warnings.map((warning) => `Warning: ${warning}`)];
}
