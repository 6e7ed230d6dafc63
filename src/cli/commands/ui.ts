import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { type Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../core/errors.ts';
import type * as Http from '../../http/server.ts';
import { isInAgentsShell } from '../../processes/agent-shell.ts';
import { currentFolder, refuseInsideTask } from '../connect.ts';
import { trapInterrupts } from '../exit.ts';
import { print, printNote } from '../output.ts';

const DEFAULT_PORT = 7420;

export function addUiCommand(program: Command): void {
  program
    .command('ui')
    .summary('Serve the live page and the HTTP API')
    .description('Serve the live page, the HTTP API and MCP on this machine only. Closing it affects no task.')
    .option('--port <n>', `default: ${DEFAULT_PORT}, or a free one if that is taken; 0 is any free one`, toPort)
    .action(servePage);
}

async function servePage({ port }: { port?: number }): Promise<void> {
  refuseInsideTask('serve the page');
  const interrupted = once(trapInterrupts(), 'abort');
  const { startServer }: typeof Http = await import(new URL('http-server.js', import.meta.url).href);
  const { url, token, mcpToken, close } = await startServer({
    env: process.env,
    cwd: currentFolder(),
    page: fileURLToPath(new URL('page', import.meta.url)),
    ports: port === undefined ? [DEFAULT_PORT, 0] : [port],
    startedByAgent: isInAgentsShell(process.env),
  });
  // An error in one request must not end the server, so this replaces the handler of main.ts, which exits.
  process
    .removeAllListeners('uncaughtException')
    .on('uncaughtException', (error) => printNote(`errand: ${messageOf(error)}`));

  const link = `${url}/#token=${encodeURIComponent(token)}`;
  await print({ url, token, mcp_token: mcpToken, link }, (_, { paint }) => [
    `Open ${paint('bold', link)}`,
    paint(
      'dim',
      `The API is at ${url}/api, with that token. Whoever has it can run commands and approve calls as you.`,
    ),
    paint('dim', `MCP is at ${url}/mcp. Give agents this token, which opens nothing else: ${mcpToken}`),
    paint('dim', 'Ctrl-C closes the page and affects no task.'),
  ]);
  await interrupted;
  await close();
  process.exit();
}

function toPort(value: string): number {
  if (/^\d{1,5}$/.test(value) && Number(value) <= 65_535) return Number(value);
  throw new InvalidArgumentError('Expected a port from 0 to 65535.');
}
