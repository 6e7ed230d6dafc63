import type { Driver } from '../../core/driver.ts';
import { prepareProgram } from '../shared/program.ts';

const CLAUDE = { program: 'claude', install: 'npm install -g @anthropic-ai/claude-code' };

/** Claude Code, with stream-json in both directions. */
export const claudeDriver: Driver = {
  name: 'claude',
  presets: [{ name: 'claude', driver: 'claude', description: 'Claude Code' }],
  // It knows the prices of its vendor's models only.
  prepare: async (entry, where) => ({ ...prepareProgram(entry, where, CLAUDE), reportsCost: !entry.base_url }),

  async open(context) {
    const { openClaude } = await import('./session.ts');
    return openClaude(context);
  },
};
