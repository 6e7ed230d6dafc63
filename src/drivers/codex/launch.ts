import { join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { chosenKey, programSecrets, userHome } from '../shared/keys.ts';
import type { ProgramLaunch } from '../shared/program-session.ts';

/** Holds the key that errand's settings choose for this agent. */
export const KEY_VARIABLE = 'ERRAND_CODEX_API_KEY';

export async function codexLaunch(context: DriverContext): Promise<ProgramLaunch> {
  const { agent, env } = context;
  const secrets = await programSecrets(context, {
    vendor: ['OPENAI_*', 'CODEX_*'],
    userFiles: [join(env.CODEX_HOME || join(userHome(context), '.codex'), 'config.toml')],
    projectFiles: ['.codex/config.toml'],
  });
  const key = chosenKey(context) ?? (agent.base_url ? env.OPENAI_API_KEY : undefined);
  return {
    command: [...(agent.command ?? []), 'app-server'],
    env: { [KEY_VARIABLE]: key },
    secrets,
    // Codex confines its own commands, to the rules that `sandbox.ts` gives it. Sandboxes do not nest on macOS.
    confine: false,
  };
}
