import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Argument, type Command, Option } from 'commander';
import { ACCESS_LEVELS, type Access } from '../../core/access.ts';
import { HOSTS, type Host } from '../../mcp/hosts.ts';
import type { SetupResult } from '../../mcp/setup/index.ts';
import { findProgram } from '../../processes/programs.ts';
import { print } from '../output.ts';
import { toList } from '../work/flags.ts';

interface Flags {
  access?: Access;
  env?: string[];
  remove?: boolean;
  dryRun?: boolean;
}

export function addSetup(program: Command): void {
  program
    .command('setup')
    .description("Register errand's MCP server with a coding agent")
    .addArgument(new Argument('<host>', 'the agent').choices(HOSTS))
    .addOption(new Option('--access <level>', 'the most that the agent may hand on').choices(ACCESS_LEVELS))
    .option('--env <names>', 'further variables to forward, with commas between', toList)
    .addOption(new Option('--remove', 'take the server out again').conflicts(['access', 'env']))
    .option('--dry-run', 'show what would change, and write nothing')
    .action(async (host: Host, { env: forward, ...flags }: Flags) => {
      const { setUp } = await import('../../mcp/setup/index.ts');
      const launcher = { node: lastingNode(), script: fileURLToPath(new URL('cli.js', import.meta.url)) };
      await print(await setUp(host, { ...flags, forward, launcher, env: process.env }), describe);
    });
}

/** Homebrew deletes the versioned folder at each upgrade, but keeps its link on the PATH. */
function lastingNode(): string {
  const onPath = process.execPath.includes('/Cellar/') && findProgram('node', { env: process.env, cwd: '/' });
  return onPath && realpathSync(onPath) === process.execPath ? onPath : process.execPath;
}

const WOULD = { added: 'Would add', updated: 'Would update', removed: 'Would remove' };
const DID = { added: 'Added', updated: 'Updated', removed: 'Removed' };

function describe({ host, dry_run, files }: SetupResult): string[] {
  const lines = files.flatMap(({ path, change, setting, value }) => {
    if (change === 'unchanged') return `Nothing to change in ${path}`;
    const heading = `${(dry_run ? WOULD : DID)[change]} errand's entry at ${setting} in ${path}`;
    return dry_run && value !== undefined ? [heading, ...JSON.stringify(value, null, 2).split('\n')] : heading;
  });
  const changed = !dry_run && files.some(({ change }) => change !== 'unchanged');
  return changed ? [...lines, `It takes effect the next time that ${host} starts.`] : lines;
}
