import type { Driver } from '../../core/driver.ts';

/** Sends a task through Temporal to a worker on another machine, whose own errand runs the whole task. */
export const remoteDriver: Driver = {
  name: 'remote',
  presets: [],

  async prepare(entry) {
    return { ...entry, can: { steer: true, resume: true }, isProcess: false };
  },

  async send(context) {
    const { TemporalRemoteTask } = await import('./remote-task.ts');
    return new TemporalRemoteTask(context);
  },
};
