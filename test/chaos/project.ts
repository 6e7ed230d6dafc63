// The repository of a round, and the tasks that work on it in worktrees. Each edit is a line with a name of its own,
// which goes into the ledger once the edit is made.
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { query } from '../support/inspect.ts';

export const PROJECT = 'project';
export const CHECK = 'sh check.sh';

/**
 * Each task writes `src/GOAL.sh`, which the check runs. `code` gives that file's text, from the number of the try and
 * from whether a failed check has come back to the agent.
 */
const KINDS = {
  passes: {},
  commits: { afterEdit: 'git add -A && git commit -qm "Commit of $goal"' },
  follows: {},
  // All of these append to one file, so `land --resolve` sends back all but the first on each branch.
  conflicts: { file: 'shared.txt' },
  mends: { code: ({ wasObjectedTo }) => String(wasObjectedTo) },
  retries: { code: ({ tryNumber }) => String(tryNumber > 1), settings: { tries: 2, verify_rounds: 0 } },
  fails: { code: () => 'false', settings: { verify_rounds: 1 } },
  // Its check passes in its worktree, but not on a branch.
  unlandable: { code: () => 'test -f untracked', settings: { verify_rounds: 0 } },
};

export const EDITING_KINDS = Object.keys(KINDS);
export const kindOf = (goal) => goal.split('-')[0];
export const isEditing = (goal) => kindOf(goal) in KINDS;

/** Makes the user's checkout, with installed dependencies and with work that is not committed. */
export function makeProject(world) {
  const write = (path, content) => world.write(join(PROJECT, path), content);
  world.write(join(world.home, '.gitconfig'), '[user]\nname = The Owner\nemail = owner@example.com\n');
  write('node_modules/library/index.sh', 'test "$PAUSE" = 0 || sleep 0.1\n');
  world.repository(
    {
      '.gitignore': 'node_modules/\n',
      'package.json': '{}\n',
      'check.sh': 'set -e\n. ./node_modules/library/index.sh\nfor file in src/*.sh; do . "./$file"; done\n',
      'src/README': 'committed\n',
      'shared.txt': '',
    },
    PROJECT,
  );
  write('src/README', 'staged\n');
  world.git(['add', '-A'], PROJECT);
  write('src/README', 'edited\n');
  write('untracked', 'mine\n');
}

/** A line for each of the checkout's files, and for each file of git's that the user's own commands depend on. */
export function stateOfCheckout(world) {
  const top = join(world.cwd, PROJECT);
  const isUsers = (path) => !path.startsWith('.git/') || /^\.git\/(HEAD|index|config|[^/]*\.lock)$/.test(path);
  const files = readdirSync(top, { recursive: true }).filter(
    (path) => isUsers(path) && lstatSync(join(top, path)).isFile(),
  );
  const refs = world.git(['for-each-ref', 'refs/heads/main', 'refs/stash'], PROJECT).trim().split('\n');
  return [...refs, ...files.map((path) => `${path} ${readFileSync(join(top, path), 'base64')}`)];
}

/** `earlier` are the tasks before this one in its batch. */
export function editingTask(goal, earlier) {
  const followed = kindOf(goal) === 'follows' && earlier.findLast((task) => /^(passes|commits|mends)/.test(task.goal));
  const task = { goal, name: goal, cwd: PROJECT, worktree: true, verify: CHECK, ...KINDS[kindOf(goal)].settings };
  return followed ? { ...task, after: [followed.name] } : task;
}

/** Two edits, and then the code. Only the code is safe to write twice, so only that is written until it succeeds. */
export function nextEdit(world, { goal, done, messages, ledger, stray }) {
  const { code = () => 'true', file = `src/${goal}.txt`, afterEdit = 'true' } = KINDS[kindOf(goal)];
  // A try is told nothing of the earlier ones.
  const sql =
    "SELECT max(json_array_length(record, '$.tries')) AS past FROM records JOIN tasks ON seq = task_seq WHERE goal = ?";
  const tryNumber = 1 + query(world, sql, goal)[0].past;
  const edit = (name) => `echo ${name} >> ${file} && echo ${name} >> ${ledger}`;
  if (done === 0) return { shell: `${edit(`${goal}.try-${tryNumber}.1`)}; ${stray} sleep 0.1` };
  if (done === 1) return { shell: `goal=${goal}; ${afterEdit}; ${edit(`${goal}.try-${tryNumber}.2`)}` };

  const last = messages.at(-1);
  if (last.role === 'tool' && last.content.includes('written')) return undefined;
  const wasObjectedTo = JSON.stringify(messages).includes('so the task is not done');
  const withoutMarkers = `sed -i '/^[<|=>]/d' shared.txt`;
  return { shell: `${withoutMarkers} && echo ${code({ tryNumber, wasObjectedTo })} > src/${goal}.sh && echo written` };
}
