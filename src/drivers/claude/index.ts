import type { Driver } from '../../core/driver.ts';
import { prepareProgram } from '../shared/locate-program.ts';

const CLAUDE = { program: 'claude', install: 'npm install -g @anthropic-ai/claude-code' };

/** Drives Claude Code, with its stream-json format in both directions. */
export const claudeDriver: Driver = {
  name: 'claude',
  presets: [{ name: 'claude', driver: 'claude', description: 'Claude Code' }],
  // Claude Code knows the prices of Anthropic's models only, so its cost figures are wrong for another server.
  prepare: async (entry, where) => ({ ...prepareProgram(entry, where, CLAUDE), reportsCost: !entry.base_url }),

  async open(context) {
    const { openClaude } = await import('./session.ts');
    return openClaude(context);
  },

  async attach(context) {
    const { attachClaude } = await import('./attach.ts');
    return attachClaude(context);
  },
};
