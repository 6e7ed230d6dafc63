import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext } from '../../../../core/driver.ts';
import { isRecord } from '../../../../core/json.ts';
import { at, parseObject, textAt } from '../../../shared/fields.ts';
import {
  addedServers,
  ERRAND_SERVER,
  errandToolTimeoutMs,
  hiddenFromShell,
  writeForProgram,
} from '../../../shared/launch-settings.ts';
import { addedServerNames, warnOfFailedServer } from '../../servers.ts';
import { readJsonFile } from '../settings-files.ts';
import { copilotHome } from './settings.ts';

/**
 * Copilot takes no stdio server over ACP, and gives a server no variable that it hides from its shell. So the servers
 * go into a file, keys and all, which only the user can read. The caller must remove it before the first prompt.
 */
export async function prepareServers(context: DriverContext): Promise<{ file: string } | undefined> {
  const mcpServers = { ...(await usersServersWithKeys(context)), ...stdioServers(context) };
  if (Object.keys(mcpServers).length === 0) return undefined;
  return { file: await writeForProgram(context, 'copilot-servers.json', JSON.stringify({ mcpServers }), 0o600) };
}

export async function logFolder(context: DriverContext): Promise<string> {
  return join(await context.scratch(), 'copilot-logs');
}

/** Copilot goes on without a server that does not start, and tells only its log. It has tried all by its first request. */
export async function warnOfFailedServers(context: DriverContext): Promise<void> {
  const names = addedServerNames(context);
  if (names.length === 0) return;
  const folder = await logFolder(context);
  const logs = await Promise.all((await readdir(folder)).map((name) => readFile(join(folder, name), 'utf8')));
  const failures = [...logs.join('').matchAll(/MCP server connection failed (.*)/g)].map(([, json = '']) =>
    parseObject(json),
  );
  for (const name of names) {
    const failure = failures.find((each) => textAt(each, 'server_name') === name);
    if (failure) warnOfFailedServer(context, name, textAt(failure, 'raw_error'));
  }
}

function stdioServers(context: DriverContext): object {
  // The handshake lists the servers too, and gives the warnings.
  const servers = addedServers({ ...context, emit() {} }).flatMap(([name, server]) => {
    if (!('command' in server)) return [];
    const [command, ...args] = server.command;
    const timeout = name === ERRAND_SERVER ? errandToolTimeoutMs(context.spec.settings) : undefined;
    return [[name, { command, args, env: server.env, tools: ['*'], timeout }]];
  });
  return Object.fromEntries(servers);
}

/** The user's own servers that name a secret variable, with its value filled in. */
async function usersServersWithKeys(context: DriverContext): Promise<object> {
  const servers = at(await readJsonFile(join(copilotHome(context), 'mcp-config.json')), 'mcpServers');
  const fillIn = (written: string, braced?: string, plain?: string) => {
    const [name = ''] = hiddenFromShell(context, [braced ?? plain ?? '']);
    const value = context.env[name];
    return value === undefined ? written : JSON.stringify(value).slice(1, -1);
  };
  const changed = Object.entries(isRecord(servers) ? servers : {}).flatMap(([name, server]) => {
    const written = JSON.stringify(server);
    const filled = written.replace(/\$\{(\w+)(?::-[^}"]*)?\}|\$(\w+)/g, fillIn);
    return filled === written ? [] : [[name, JSON.parse(filled)]];
  });
  return Object.fromEntries(changed);
}
