import { batch } from './steps.ts';

/**
 * A model for landing. `jobs` maps a goal to the shell command that does it, or to `[command, ...later]`, where each
 * later command answers one more prompt. A command that is a function gets that prompt, and one in capitals is an answer.
 */
export function worker(jobs) {
  const tasks = new Map();
  return async ({ prompt, lastPrompt }) => {
    const [goal] = Object.keys(jobs)
      .filter((text) => prompt.startsWith(text))
      .sort((a, b) => b.length - a.length);
    const task = tasks.get(goal) ?? { at: -1 };
    tasks.set(goal, task);
    if (task.isWorking) {
      task.isWorking = false;
      return `Did: step ${task.at + 1} of ${goal}`;
    }
    const step = [jobs[goal]].flat()[++task.at] ?? 'true';
    const shell = typeof step === 'function' ? await step(lastPrompt) : step;
    task.isWorking = !/^[A-Z]+:/.test(shell);
    return task.isWorking ? { shell } : shell;
  };
}

/** Makes a repository whose owner git knows, and gives the means to run a night's batch in it and to land that. */
export function night(world, files) {
  world.write(`${world.home}/.gitconfig`, '[user]\nname = The Owner\nemail = owner@example.com\n');
  world.repository(files);
  const git = (...args) => world.git(args).trim();
  return {
    git,
    async run(tasks, defaults = {}) {
      const listed = tasks.map((task) => (typeof task === 'string' ? { goal: task } : task));
      const { json } = await batch(world, { worktree: true, verify_baseline: false, ...defaults, tasks: listed });
      return { id: json.batch_id, ids: json.results.map((result) => result.task_id), results: json.results };
    },
    async land(...args) {
      const { json, code } = await world.errand(['land', ...args, '--json']);
      return { ...json, code, states: json.results?.map(({ state }) => state) };
    },
    subjects: (branch) => git('log', '--reverse', '--format=%s', `main..${branch}`).split('\n').filter(Boolean),
    inbox: async () => (await world.errand(['inbox', '--json'])).json.items,
  };
}
