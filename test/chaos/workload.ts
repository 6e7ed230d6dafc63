// What the tasks of a round do. Every command signs the ledger with a name of its own, so a repeat shows there.

export const LEDGER = 'ledger';
const CHILDREN = 2;

/** Leaves a process in a session of its own, for errand to find. */
const STRAY = 'setsid sleep 600 >/dev/null 2>&1 &';

export const AGENTS = {
  script: {
    driver: 'command',
    command: ['sh', '-c', `goal=$(tail -n 1); echo $goal >> ${LEDGER}; ${STRAY} sleep 0.3; echo "Done: $goal"`],
  },
};

/** In every ten tasks: seven builtin agents, two programs, and one builtin agent that delegates. */
export function planTasks(count, random) {
  return Array.from({ length: count }, (_, number) => {
    const kind = random.pick([...Array(7).fill('shell'), 'script', 'script', 'parent']);
    return { goal: `${kind}-${number}`, agent: kind === 'script' ? 'script' : 'builtin' };
  });
}

export const childrenOf = (goal) =>
  goal.startsWith('parent') ? Array.from({ length: CHILDREN }, (_, index) => `child-${index}-of-${goal}`) : [];

export const answerTo = (goal) => `Done: ${goal}`;

export const goalOf = (request) => request.prompt.split('\n')[0];

function stepsOf(goal, stray = STRAY) {
  const first = { shell: `echo ${goal}.1 >> ${LEDGER}; ${stray} sleep 0.1` };
  const last = { shell: `sleep 0.1; echo ${goal}.2 >> ${LEDGER}` };
  const tasks = childrenOf(goal).map((child) => ({ goal: child }));
  const middle =
    tasks.length > 0
      ? { tool: 'delegate_task', args: { tasks } }
      : { tool: 'write_file', args: { path: `out/${goal}`, content: goal } };
  return [first, middle, last, answerTo(goal)];
}

/** A model that believes errand: it makes a call again exactly when it is told that the call changed nothing. */
export function nextStep(request, stray) {
  const done = request.results.filter((result) => !result.includes('changed nothing'));
  return stepsOf(goalOf(request), stray)[done.length];
}
