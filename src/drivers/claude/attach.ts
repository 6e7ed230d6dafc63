import type { AttachContext, InterfaceLaunch } from '../../core/driver.ts';
import { looksSecret } from '../../core/secrets.ts';
import { inTasksHome, secretsAmong } from '../shared/attach.ts';
import { textAt } from '../shared/fields.ts';
import { chooseProvider, modelFlag } from './provider.ts';
import { readClaudeSettings } from './settings.ts';

/** Claude Code finds a conversation from any folder, and runs its tools in the folder in which it is started. */
export async function attachClaude(task: AttachContext): Promise<InterfaceLaunch> {
  const { context, home } = inTasksHome(task, ['CLAUDE_CONFIG_DIR']);
  const { agent, session } = context;
  const settings = await readClaudeSettings(context);
  const { address, env } = chooseProvider(context, settings.env);
  // An address in Claude Code's settings files outranks the one in its environment.
  const mustOutrank = address && !looksSecret('', address) && settings.env.ANTHROPIC_BASE_URL && !settings.hasOwnFlag;
  return {
    command: [
      ...(agent.command ?? []),
      ...['--resume', textAt(session, 'id')],
      ...modelFlag(agent),
      ...(mustOutrank ? ['--settings', JSON.stringify({ env: { ANTHROPIC_BASE_URL: address } })] : []),
    ],
    env: { ...home, ...env },
    secrets: [...secretsAmong(env), 'ANTHROPIC_CUSTOM_HEADERS'],
  };
}
