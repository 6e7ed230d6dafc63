import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { DRIVERS } from '../../src/compose/drivers.ts';
import { addProject } from '../../src/config/projects.ts';
import { createPlanner } from '../../src/planner/index.ts';
import { test as base } from '../support/test.ts';

/** Planning never calls a model, so nothing listens at these. */
export const SERVER = 'http://127.0.0.1:1';
export const OTHER_SERVER = 'http://127.0.0.1:2';

/** What `rejects.toMatchObject` needs for a refusal with this code and these words. */
export const refusal = (code, words = '') => ({ code, message: expect.stringContaining(words) });

/** `desk` is a planner with the real drivers, in a world whose `config.yaml` names a model. */
export const test = base.extend({
  desk: async ({ world }, use) => {
    const home = world.errandHome;
    const prepared = [];
    const drivers = DRIVERS.map((driver) => ({
      ...driver,
      prepare(entry, where) {
        prepared.push(entry.name);
        return driver.prepare(entry, where);
      },
    }));
    const planner = createPlanner({ home, env: world.env, drivers, directory: async () => desk.workers });
    const user = { id: 'user', kind: 'user', cwd: world.cwd };
    const first = async (plan) => (await plan).tasks[0];
    const desk = {
      planner,
      prepared,
      /** What a cluster would say of its workers. */
      workers: [],
      user,
      agent: { ...user, kind: 'agent' },
      /** The caller that a planned task is. */
      as: (spec, more = {}) => ({ id: 'task', kind: 'agent', cwd: spec.cwd, task: { id: 'task', spec }, ...more }),
      batch: (request, caller = user) => planner.delegate(request, caller),
      delegate: (fields = {}, caller = user) => first(planner.delegate({ goal: 'Work', ...fields }, caller)),
      run: (fields = {}, caller = user) => first(planner.run({ goal: 'Lead', ...fields }, caller)),
      ask: (address, fields = {}, caller = user) => first(planner.ask({ address, message: 'Hi', ...fields }, caller)),
      resume: (spec, fields = {}, caller = user) => first(planner.resume({ id: 'id', ...fields }, [spec], caller)),
      config: (settings) => world.write(join(home, 'config.yaml'), JSON.stringify(settings)),
      /** Writes `errand.yaml` in a folder, and gives the folder. */
      file: (settings, folder = world.cwd) =>
        dirname(world.write(join(folder, 'errand.yaml'), JSON.stringify(settings))),
      /** Registers a project beside the caller's folder. */
      async project(name, settings = {}) {
        const folder = desk.file(settings, join(world.root, name));
        await addProject({ home, folder });
        return folder;
      },
      install(...programs) {
        for (const name of programs) world.write(join(world.bin, name), '#!/bin/sh\n', 0o755);
      },
    };
    desk.config({ agents: { builtin: { model: 'small', base_url: SERVER } } });
    await use(desk);
  },
});
