// Runs the pieces' checks on their combined result.
import type { Environment, Settings } from '../../core/settings.ts';
import { withLastLine } from '../../processes/run-shell.ts';
import { protectedEntriesOf } from '../checks/comparison.ts';
import { protectionOf } from '../checks/protection.ts';
import { decodeRaw } from '../git/capture.ts';
import { replaceEntries, treeChanges } from '../git/trees.ts';
import { explainCheckFailure, relocateCheck, watchImports } from '../worktree/checks.ts';
import { setupVariables } from '../worktree/environment.ts';
import { pointLinksAtWorktree } from '../worktree/prepare/create.ts';
import type { LandingWorktree } from './landing-worktree.ts';

export interface LandingCheck {
  command: string;
  /** Where it runs, from the top of the checkout. */
  subfolder: string;
  /** The settings of the task whose check it is. It runs with that task's rights, limits and set-up. */
  settings: Settings;
  /** The commit from which the check gets its protected files. */
  start: string;
}

export interface CheckFailure {
  check: LandingCheck;
  output: string;
  /** What may explain the failure. */
  notes: string[];
}

/** Several pieces often have the same check, which need run only once. The last piece's settings are then used. */
export function distinctChecks(checks: LandingCheck[]): LandingCheck[] {
  const keyOf = ({ command, subfolder, settings }: LandingCheck) =>
    JSON.stringify([command, subfolder, settings.protect]);
  const byKey = new Map<string, LandingCheck>();
  // The newest check is the likeliest to fail, so it runs first.
  for (const check of checks.toReversed())
    byKey.set(keyOf(check), { ...(byKey.get(keyOf(check)) ?? check), start: check.start });
  return [...byKey.values()];
}

/** Runs one check on the files of `commit`. Gives undefined if it passes. */
export async function runCheck(
  worktree: LandingWorktree,
  check: LandingCheck,
  { commit, env }: { commit: string; env: Environment },
): Promise<CheckFailure | undefined> {
  const { subfolder, settings } = check;
  await worktree.supply(settings, check.command);
  const { git } = worktree;
  const folder = { git, subfolder };
  const protection = await protectionOf(folder, check.start, check.command, settings.protect);
  const protectsAny = protection.pathspecs.length + protection.packageScripts.size > 0;
  const changes = protectsAny ? await treeChanges(git, check.start, commit) : [];
  const restored = await protectedEntriesOf(folder, protection, { base: check.start, tree: commit, changes });
  const failure = await runOnTree(worktree, check, { commit, tree: commit, env });
  if (failure || restored.size === 0) return failure;
  // A piece may have made a protected script stricter or laxer, so the check must pass with both versions.
  const asBefore = await runOnTree(worktree, check, { commit, tree: await replaceEntries(git, commit, restored), env });
  const note = `it ran with the protected ${[...restored.keys()].map(decodeRaw).join(', ')} as before`;
  return asBefore && { ...asBefore, notes: [note, ...asBefore.notes] };
}

async function runOnTree(
  worktree: LandingWorktree,
  check: LandingCheck,
  { commit, tree, env }: { commit: string; tree: string; env: Environment },
): Promise<CheckFailure | undefined> {
  const { git, record } = worktree;
  const { subfolder, settings } = check;
  await worktree.checkOut(commit, tree);
  await pointLinksAtWorktree(git, record.worktree);
  // A piece may have changed what the set-up installs or generates.
  const setup = await runSetup(worktree, check, env);
  if (setup !== undefined) return { check, output: setup, notes: ['its worktree_setup failed'] };

  const command = relocateCheck(record, check.command, env);
  const imports = await watchImports(record, command);
  const { passed, output } = await worktree.run({ command, subfolder, settings, env: imports?.env });
  const objection = passed && (await imports?.objection());
  if (passed && !objection) return undefined;
  const notes = explainCheckFailure(record, { command, output });
  return { check, output: objection ? withLastLine(output, objection) : output, notes };
}

/** Runs a task's `worktree_setup`, if it has one. Gives the output if that fails. */
export async function runSetup(
  worktree: LandingWorktree,
  { subfolder, settings }: Pick<LandingCheck, 'subfolder' | 'settings'>,
  env: Environment,
): Promise<string | undefined> {
  const command = settings.worktree_setup;
  if (!command) return undefined;
  const { passed, output } = await worktree.run({
    command,
    subfolder,
    settings,
    env: setupVariables(worktree.record, env),
  });
  return passed ? undefined : output;
}
