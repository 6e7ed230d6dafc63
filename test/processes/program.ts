// The parts of src/processes that only show from another process. Tests bundle this file and run it.
import { enclosingTask } from '../../src/processes/enclosing-task.ts';
import { restoreKeptVariables, startKept } from '../../src/processes/keeper.ts';
import { createTaskProcesses } from '../../src/processes/task-processes.ts';

const [action, ...args] = process.argv.slice(2);
const print = (value) => console.log(JSON.stringify(value ?? null));

const actions = {
  enclosing: () => print(enclosingTask(process.env)),
  async keep(logFile, ...command) {
    print(await startKept(command, { env: process.env, logFile }));
    process.stdin.resume();
  },
  restore() {
    restoreKeptVariables();
    console.error(JSON.stringify(process.env));
  },
  runner: (taskId, script) =>
    createTaskProcesses({
      taskId,
      ancestors: [],
      folder: process.cwd(),
      home: process.cwd(),
      env: process.env,
      settings: { access: 'full', sandbox: 'off', env_allow: [] },
      beforeSpawn: async () => {},
      record: async (identity) => print(identity),
      warn: console.error,
    }).spawn({ command: ['bash', '-c', script], role: 'tool', confine: false }),
};

await actions[action](...args);
