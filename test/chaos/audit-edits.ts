import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { lines } from '../support/inspect.ts';
import { CHECK, PROJECT } from './project.ts';
import { LEDGER } from './workload.ts';

/**
 * Compares what errand has reported of the editing tasks with what git and the files hold. `stored` has every task with
 * its outcome, oldest first. `landings` has each batch's editing tasks, its branch, and what `land` last said.
 */
export function auditEdits(world, stored, landings) {
  const signed = lines(world, LEDGER);
  const names = [...new Set(landings.map(({ branch }) => branch))];
  const branches = new Map(names.map((name) => [name, readBranch(world, name)]));
  const pieces = landings.flatMap(({ tasks, branch, said }) =>
    tasks.map((task) => ({ ...pieceOf(task, stored), branch: branches.get(branch), said })),
  );
  const added = [...branches.values()].flatMap((branch) => branch.added);
  const failing = names.filter((name) => branches.get(name).added.length > 0 && !passes(world, checkOut(world, name)));
  return {
    faults: {
      editsLost: pieces.flatMap((piece) => lostEdits(world, piece, signed.filter(piece.isKept))),
      landedTwice: added.filter((edit, at) => added.indexOf(edit) < at),
      falseSuccesses: [
        ...pieces.flatMap((piece) => falseSuccess(world, piece)),
        ...added
          .filter((edit) => !pieces.some(({ isKept }) => isKept(edit)))
          .map((edit) => `${edit} failed, and landed`),
        ...failing.map((name) => `the check fails on ${name}`),
      ],
    },
    editsLanded: added.length,
  };
}

/** Work that was sent back has further tasks, and stands as the last of them does. Of its tries, only the last is kept. */
function pieceOf({ goal, after = [] }, stored) {
  const outcomesOf = (name) => stored.filter((task) => task.goal === name).map(({ outcome }) => outcome);
  const isCompleted = (name) => outcomesOf(name).at(-1)?.status === 'completed';
  const keptTry = outcomesOf(goal)[0]?.tries?.length ?? 1;
  return {
    goal,
    outcome: outcomesOf(goal).at(-1),
    mustLand: after.every(isCompleted),
    isKept: (edit) => edit.startsWith(`${goal}.try-${keptTry}.`) && isCompleted(goal),
  };
}

function lostEdits(world, { goal, outcome, mustLand, branch, said }, edits) {
  const folder = outcome?.worktree?.path;
  const held = folder ? ['shared.txt', `src/${goal}.txt`].flatMap((file) => lines(world, join(folder, file))) : [];
  return edits.flatMap((edit) => {
    if (!held.includes(edit)) return `${edit} is not in its worktree`;
    return mustLand && !branch.present.includes(edit) ? `${edit} is not on its branch. land said:\n${said}` : [];
  });
}

function falseSuccess(world, { goal, outcome: { status, evidence, worktree } = {} }) {
  const isSaidToPass = status === 'completed' || evidence === 'passed' || evidence === 'fixed';
  if (!isSaidToPass || !worktree || passes(world, worktree.path)) return [];
  return `${goal} is ${status} and ${evidence}, but its check fails`;
}

/** The edits that the branch has now, and those that each of its commits added. */
function readBranch(world, branch) {
  const git = (...args) => world.git(args, PROJECT);
  if (!git('branch', '--list', branch)) return { present: [], added: [] };
  const editsIn = (patch) => patch.match(/(?<=^\+)\w+-\d+\.try-.*/gm) ?? [];
  return { present: editsIn(git('diff', 'main', branch)), added: editsIn(git('log', '-p', `main..${branch}`)) };
}

function checkOut(world, branch) {
  const folder = join(world.root, branch);
  world.git(['clone', '-q', '--shared', '--branch', branch, PROJECT, folder]);
  world.write(join(folder, 'node_modules/library/index.sh'), '');
  return folder;
}

/** The audit runs hundreds of checks one after another, so it leaves out their pause. */
function passes({ env }, cwd) {
  return spawnSync('sh', ['-c', CHECK], { cwd, env: { ...env, PAUSE: '0' } }).status === 0;
}
