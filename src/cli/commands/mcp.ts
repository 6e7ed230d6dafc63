import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { parseDuration } from '../../config/duration.ts';
import { ErrandError } from '../../core/errors.ts';
import { HOSTS, type Host } from '../../mcp/hosts.ts';
import type * as Stdio from '../../mcp/stdio.ts';
import { currentFolder } from '../connect.ts';
import { addWorkFlags, type WorkFlags } from '../work/flags.ts';
import { readSchema } from '../work/inputs.ts';

const BUNDLE = new URL('mcp-server.js', import.meta.url).href;

export function addMcp(program: Command): void {
  const command = program
    .command('mcp')
    .summary('Serve errand to a coding agent, over stdio')
    .description(
      'Serve errand to a coding agent, over stdio. --access is the most that it may hand on, --cwd is its folder, ' +
        '--wait is the longest that one call waits, and the other settings are defaults for its calls.',
    )
    .addOption(new Option('--host <name>', 'the agent that calls, if its handshake does not tell').choices(HOSTS))
    .action(serve);
  addWorkFlags(command, { except: ['detach', 'id'] });
}

async function serve(flags: WorkFlags & { host?: Host }): Promise<void> {
  const { host, wait, trust, access, cwd: folder = '.', output_schema, ...settings } = flags;
  const cwd = resolve(currentFolder(), folder);
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ErrandError('not_found', `--cwd is not a folder: ${cwd}`);
  }
  const defaults =
    output_schema === undefined ? settings : { ...settings, output_schema: await readSchema(output_schema) };
  const env = Object.fromEntries(Object.entries(process.env).filter(([name, value]) => isSet(name, value)));
  const waitMs = wait ?? (env.ERRAND_MCP_WAIT ? parseDuration(env.ERRAND_MCP_WAIT, 'ERRAND_MCP_WAIT') : undefined);

  const { serveHost }: typeof Stdio = await import(BUNDLE);
  await serveHost({ visitor: { cwd, host, access, trust, defaults }, waitMs, env });
  process.exit();
}

/** Told to forward a variable that is not set, Gemini CLI passes it empty, and Hermes passes the reference itself. */
function isSet(name: string, value: string | undefined): boolean {
  return value !== '' && value !== `\${${name}}`;
}
