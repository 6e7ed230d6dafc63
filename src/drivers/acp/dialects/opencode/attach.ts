import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { parse } from 'jsonc-parser';
import type { AttachContext, InterfaceLaunch } from '../../../../core/driver.ts';
import type { Environment } from '../../../../core/settings.ts';
import { inTasksHome } from '../../../shared/attach.ts';
import { textAt } from '../../../shared/fields.ts';
import { findProjectFiles, folderTrust, untrustedReason } from '../../../shared/folder-trust.ts';
import { chosenKey } from '../../../shared/launch-settings.ts';
import { isSessionElsewhere, moveSessionHere } from './index.ts';
import { OpenCodeServer } from './server.ts';
import { KEY_VARIABLE, merge, modelOf, providerSettings } from './settings.ts';

const MOVE_TIMEOUT_MS = 120_000;

export async function attachOpenCode(task: AttachContext): Promise<InterfaceLaunch> {
  const { context, home } = inTasksHome(task, ['XDG_DATA_HOME', 'OPENCODE_DB']);
  const { agent, session } = context;
  const id = textAt(session, 'id');
  const model = modelOf(context);
  const provider = providerSettings(context);
  const usersOwn = context.env.OPENCODE_CONFIG_CONTENT;
  // Unlike the other programs, OpenCode does not ask before it loads a folder's settings and plugins.
  const leavesOutProject =
    !folderTrust(context).trusted &&
    findProjectFiles(context, ['opencode.json', 'opencode.jsonc', '.opencode']).length > 0;
  const env = {
    ...home,
    ...(Object.keys(provider).length > 0 && {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(merge(parse(usersOwn ?? ''), provider)),
    }),
    ...(leavesOutProject && { OPENCODE_DISABLE_PROJECT_CONFIG: 'true' }),
    [KEY_VARIABLE]: chosenKey(context),
  };
  if (isSessionElsewhere(context, id)) await moveWithOwnServer(context, id, { ...context.env, ...env });
  return {
    command: [...(agent.command ?? []), '--session', id, ...(model ? ['--model', model] : [])],
    env,
    secrets: [KEY_VARIABLE, ...(usersOwn ? ['OPENCODE_CONFIG_CONTENT'] : [])],
    warnings: leavesOutProject
      ? [`${agent.name} opens without the project's own settings, because ${untrustedReason(context)}`]
      : [],
  };
}

/** The interface works in the session's own folder, wherever it is started, and only OpenCode's server can change that. */
async function moveWithOwnServer({ agent, folder, ...context }: AttachContext, id: string, env: Environment) {
  const signal = AbortSignal.timeout(MOVE_TIMEOUT_MS);
  const server = await OpenCodeServer.prepare({ folder, env, signal });
  const [program = '', ...args] = agent.command ?? [];
  const child = spawn(program, [...args, 'serve', ...server.flags], {
    cwd: folder,
    env: { ...env, ...server.variables },
    stdio: ['ignore', 'pipe', 'ignore'],
    signal,
  });
  const closed = once(child, 'close').catch(() => {});
  try {
    for await (const line of createInterface(child.stdout)) if (line.includes('listening')) break;
    await moveSessionHere({ ...context, agent, folder }, server, id);
  } finally {
    child.kill();
    child.stdout.destroy();
    await closed;
  }
}
