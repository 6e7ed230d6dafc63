import { randomUUID } from 'node:crypto';
import { makeScratch, removeScratch } from '../../src/processes/scratch.ts';
import { createTaskProcesses } from '../../src/processes/task-processes.ts';
import { openToolbox } from '../../src/tools/toolbox.ts';
import { test as base } from '../support/test.ts';

const SETTINGS = {
  access: 'write',
  sandbox: 'off',
  env_allow: [],
  web_allow_private: false,
  startup: 120_000,
  max_depth: 1,
  max_hops: 4,
};

/** `open(options)` gives the toolbox of a subagent in the world's folder, with real processes. */
export const toolboxFixtures = {
  open: async ({ world }, use) => {
    const opened = [];
    await use(async (options) => {
      const box = await openFor(world, options);
      opened.push(box);
      return box;
    });
    for (const box of opened) await box.destroy();
  },
};

export const test = base.extend(toolboxFixtures);

async function openFor(world, { settings = {}, env = {}, agent = {}, spec = {}, context = {}, ...options } = {}) {
  const taskId = randomUUID();
  const events = [];
  const spawned = [];
  const shared = { taskId, folder: world.cwd, env: { ...world.env, ...env }, home: world.errandHome, ...context };
  const allSettings = { ...SETTINGS, ...settings };
  const processes = createTaskProcesses({
    ...shared,
    ancestors: [],
    settings: allSettings,
    beforeSpawn: async () => {},
    record: async (identity) => void spawned.push(identity),
    warn: () => {},
  });
  const toolbox = await openToolbox(
    {
      ...shared,
      spec: { settings: allSettings, lineage: { depth: 1, asked: [] }, ...spec },
      agent,
      processes,
      scratch: () => makeScratch(taskId),
      signal: new AbortController().signal,
      emit: (event) => events.push(event),
    },
    options,
  );
  const textsOf = (type) => events.filter((event) => event.type === type).map(({ text }) => text);
  const call = (name, input, { signal = new AbortController().signal, output = () => {} } = {}) =>
    toolbox.tools.find((tool) => tool.name === name).run(input, { key: randomUUID(), signal, output });
  return {
    ...toolbox,
    taskId,
    spawned,
    call,
    names: toolbox.tools.map(({ name }) => name),
    text: async (name, input) => (await call(name, input)).text,
    sh: async (command) => (await call('terminal', { command })).text,
    denied: () => textsOf('denied'),
    warnings: () => textsOf('warning'),
    async destroy() {
      await toolbox.close();
      await processes.endAll();
      await removeScratch(taskId);
    },
  };
}

/** The arguments for `read_file` that a cut result gives. */
export function restOf(text) {
  return JSON.parse(/read_file (\{.*\})/.exec(text)[1]);
}
