import type { Driver } from '../../core/driver.ts';

/** An agent on another machine, reached through Temporal. That machine's errand does the whole task. */
export const remoteDriver: Driver = {
  name: 'remote',
  presets: [],

  async prepare(entry) {
    return { ...entry, can: { steer: true, resume: true }, isProcess: false };
  },

  async send(context) {
    const { Dispatch } = await import('./remote-task.ts');
    return new Dispatch(context);
  },
};
