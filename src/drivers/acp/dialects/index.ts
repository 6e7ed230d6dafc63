import { copilot } from './copilot/index.ts';
import type { Dialect } from './dialect.ts';
import { gemini } from './gemini/index.ts';
import { hermes } from './hermes/index.ts';
import { opencode } from './opencode/index.ts';
import { qwen } from './qwen/index.ts';

const KNOWN: Record<string, Dialect> = { gemini, opencode, hermes, copilot, qwen };

/** For an ACP agent that has no preset. */
const generic: Dialect = {
  loginAdvice: 'Log in with the program itself, or name its key in api_key_env.',
  steering: 'afterwards',
  titleIsCommand: true,
  sessionModel: ({ agent }) => agent.model,
  launch: async ({ agent }) => ({
    command: agent.command ?? [],
    env: agent.base_url ? { ERRAND_BASE_URL: agent.base_url } : {},
    secrets: agent.api_key_env ? [agent.api_key_env] : [],
    confine: true,
    exitGraceMs: 500,
  }),
};

export function dialectOf(preset = ''): Dialect {
  return KNOWN[preset] ?? generic;
}
