// What the tasks of a round do. Every command signs the ledger with a name of its own, so a repeat shows there.
import { join } from 'node:path';
import { EDITING_KINDS, editingTask, isEditing, nextEdit } from './project.ts';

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

const PLAIN_KINDS = [...Array(4).fill('shell'), 'script', 'script', 'parent'];

/**
 * In every ten tasks: four builtin agents, two programs, one builtin agent that delegates, and three that edit the
 * project. Only one batch in `editEvery` has those three. Their kinds take turns, so that a short round has them all.
 */
export function planKinds({ tasks, batchSize, editEvery = 1 }, random) {
  let edits = 0;
  return Array.from({ length: tasks }, (_, number) => {
    const mayEdit = Math.floor(number / batchSize) % editEvery === 0;
    const kind = random.pick(mayEdit ? [...PLAIN_KINDS, ...Array(3).fill('editing')] : PLAIN_KINDS);
    return kind === 'editing' ? EDITING_KINDS[edits++ % EDITING_KINDS.length] : kind;
  });
}

export function planBatches(kinds, batchSize) {
  const batches = [];
  for (const [number, kind] of kinds.entries()) {
    if (number % batchSize === 0) batches.push([]);
    const [goal, batch] = [`${kind}-${number}`, batches.at(-1)];
    batch.push(isEditing(goal) ? editingTask(goal, batch) : { goal, agent: kind === 'script' ? 'script' : 'builtin' });
  }
  return batches;
}

export const childrenOf = (goal) =>
  goal.startsWith('parent') ? Array.from({ length: CHILDREN }, (_, index) => `child-${index}-of-${goal}`) : [];

export const answerTo = (goal) => `Done: ${goal}`;

export const goalOf = (request) => request.prompt.split('\n')[0];

function stepsOf(goal, stray) {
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
export function nextStep(world, request, stray = STRAY) {
  const goal = goalOf(request);
  const done = request.results.filter((result) => !result.includes('changed nothing')).length;
  if (!isEditing(goal)) return stepsOf(goal, stray)[done];
  const { messages } = request.body;
  return nextEdit(world, { goal, done, messages, stray, ledger: join(world.cwd, LEDGER) }) ?? answerTo(goal);
}
