import type { Driver } from '../../core/driver.ts';
import { type KnownProgram, prepareProgram } from '../shared/locate-program.ts';

const PRESETS: Record<string, KnownProgram & { description: string }> = {
  gemini: { description: 'Gemini CLI', program: 'gemini', install: 'npm install -g @google/gemini-cli' },
  opencode: { description: 'OpenCode', program: 'opencode', install: 'npm install -g opencode-ai' },
  hermes: { description: 'Hermes Agent', program: 'hermes', install: 'pip install "hermes-agent[acp,mcp]"' },
  copilot: { description: 'GitHub Copilot CLI', program: 'copilot', install: 'npm install -g @github/copilot' },
  qwen: { description: 'Qwen Code', program: 'qwen', install: 'npm install -g @qwen-code/qwen-code' },
};

/** Drives any agent that speaks the Agent Client Protocol (ACP). */
export const acpDriver: Driver = {
  name: 'acp',
  presets: Object.entries(PRESETS).map(([name, { description }]) => ({
    name,
    driver: 'acp',
    preset: name,
    description,
  })),
  prepare: async (entry, where) => prepareProgram(entry, where, PRESETS[entry.preset ?? '']),

  async open(context) {
    const { openAcp } = await import('./session.ts');
    return openAcp(context);
  },

  async attach(context) {
    const { attachAcp } = await import('./attach.ts');
    return attachAcp(context);
  },
};
