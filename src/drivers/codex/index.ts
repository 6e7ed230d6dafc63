import type { Driver } from '../../core/driver.ts';
import { prepareProgram } from '../shared/locate-program.ts';

const CODEX = { program: 'codex', install: 'npm install -g @openai/codex' };

/** Drives Codex through `codex app-server`, because `codex exec` prints nothing while the model streams. */
export const codexDriver: Driver = {
  name: 'codex',
  presets: [{ name: 'codex', driver: 'codex', description: 'Codex' }],
  prepare: async (entry, where) => prepareProgram(entry, where, CODEX),

  async open(context) {
    const { openCodex } = await import('./session.ts');
    return openCodex(context);
  },

  async attach(context) {
    const { attachCodex } = await import('./attach.ts');
    return attachCodex(context);
  },
};
