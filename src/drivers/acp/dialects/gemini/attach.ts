import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { AttachContext, InterfaceLaunch } from '../../../../core/driver.ts';
import { inTasksHome, secretsAmong } from '../../../shared/attach.ts';
import { textAt } from '../../../shared/fields.ts';
import { loginOf, providerVariables, sessionFlags } from './index.ts';
import { chatsFolder, moveTranscriptHere } from './sessions.ts';
import { readSettings } from './settings.ts';

const LISTING_TIMEOUT_MS = 60_000;

/** Gemini CLI opens only the conversations of the folder in which it is started. */
export async function attachGemini(task: AttachContext): Promise<InterfaceLaunch> {
  const { context, home } = inTasksHome(task, ['GEMINI_CLI_HOME']);
  const { agent, folder, session } = context;
  const id = textAt(session, 'id');
  const settings = await readSettings(context);
  const login = loginOf(context, settings);
  const provider = providerVariables(context, settings);
  const env = { ...home, ...(login.type !== login.stored && { GEMINI_CLI_AUTH_OVERRIDE: login.type }), ...provider };

  const [program = '', ...args] = agent.command ?? [];
  // A first run in a folder makes Gemini CLI choose where the conversations of that folder go.
  const options = { cwd: folder, env: { ...context.env, ...env }, timeout: LISTING_TIMEOUT_MS };
  const runOnce = () => promisify(execFile)(program, [...args, '--list-sessions'], options).catch(() => {});
  await chatsFolder(context).catch(runOnce);
  await moveTranscriptHere(context, id);

  return {
    // In a folder that the user has not trusted, Gemini CLI asks them.
    command: [
      program,
      ...args,
      '--resume',
      id,
      ...sessionFlags(context),
      ...(settings.trusted ? ['--skip-trust'] : []),
    ],
    env,
    secrets: secretsAmong(provider),
  };
}
