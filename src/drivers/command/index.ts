import type { Driver } from '../../core/driver.ts';
import { locateCommand } from '../shared/locate-program.ts';

/** Runs any executable as an agent. It gets the prompt on stdin, and prints the answer on stdout. */
export const commandDriver: Driver = {
  name: 'command',
  presets: [],

  async prepare(entry, where) {
    const command = locateCommand(entry, where);
    return { ...entry, command, can: { steer: false, resume: false }, isProcess: true, opaque: true };
  },

  async open(context) {
    const { openCommand } = await import('./session.ts');
    return openCommand(context);
  },
};
