// Makes a piece's commits as the user would: with their identity, their hooks and their signature.
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { expandHome } from '../../config/home.ts';
import { codeOf, ErrandError, messageOf } from '../../core/errors.ts';
import type { Environment, Settings } from '../../core/settings.ts';
import { shellQuote } from '../../core/text.ts';
import { pick } from '../../processes/environment.ts';
import { writeWhole } from '../files.ts';
import type { Git } from '../git/open.ts';
import { commitTree, resolveRevision } from '../git/trees.ts';
import { combineOr } from './combine.ts';
import type { LandingWorktree } from './landing-worktree.ts';
import type { UnlandedWork } from './work.ts';

export interface PlannedCommit {
  /** errand's own commit of the files, on top of the planned commit before it. */
  draft: string;
  message: string;
  /** git's variables for whatever the commit keeps of its original author. */
  author: Environment;
}

/** Variables with which a hook or an alias of git's may have started errand. They would lead to the user's checkout. */
const WITHOUT_CHECKOUT = {
  GIT_DIR: undefined,
  GIT_WORK_TREE: undefined,
  GIT_INDEX_FILE: undefined,
  GIT_COMMON_DIR: undefined,
};
/** The worktree is about to be removed, so nothing may go on in it in the background. */
const NO_BACKGROUND_WORK = ['gc.auto=0', 'maintenance.auto=false', 'core.fsmonitor=false'];

/**
 * Plans the commits that lead from `tip` to `tree`: each of the worker's own, and then one with `message` for the rest.
 * Where one of the worker's commits conflicts by itself, it gets the file as it is in the end. Empty commits are dropped.
 */
export async function planCommits(
  { git, commits }: UnlandedWork,
  { tip, tipTree, tree, message }: { tip: string; tipTree: string; tree: string; message: string },
): Promise<PlannedCommit[]> {
  const planned: PlannedCommit[] = [];
  const last = () => planned.at(-1)?.draft ?? tip;
  let lastTree = tipTree;
  const add = async (next: string, text: Omit<PlannedCommit, 'draft'>) => {
    if (next === lastTree) return;
    lastTree = next;
    planned.push({ ...text, draft: await commitTree(git, next, [last()], 'Draft') });
  };
  for (const commit of commits)
    await add(await combineOr(git, last(), commit, tree), await readCommit(git, commit.work));
  await add(tree, { message, author: {} });
  return planned;
}

/** A commit keeps its date. It keeps its author only if the worker took it from somebody else, by a rebase or a pick. */
async function readCommit(git: Git, commit: string): Promise<Omit<PlannedCommit, 'draft'>> {
  const format = '--format=%an%x00%ae%x00%ce%x00%aI%x00%B%x00';
  const fields = await git.fields(['rev-list', '-1', '--no-commit-header', '--encoding=UTF-8', format, commit, '--']);
  const [name, email, committer, date, message = ''] = fields;
  const refs = await git.text([
    'for-each-ref',
    '--format=%(refname)',
    '--contains',
    commit,
    'refs/heads',
    'refs/remotes',
  ]);
  const isShared = refs.split('\n').some((ref) => ref !== '' && !/^refs\/heads\/errand[/-]/.test(ref));
  const picked = (isShared || email !== committer) && { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email };
  return { message, author: { GIT_AUTHOR_DATE: date, ...picked } };
}

/** Commits in the landing worktree for the owner of a checkout. */
export class Committer {
  readonly #checkout: Git;
  readonly #identity: Environment;
  readonly #signs: boolean;
  readonly #env: Environment;

  /** Throws if git does not know who the user is. */
  static async of(checkout: Git, env: Environment): Promise<Committer> {
    const identity: Record<string, string | undefined> = {};
    for (const role of ['AUTHOR', 'COMMITTER']) {
      const names = [`GIT_${role}_NAME`, `GIT_${role}_EMAIL`] as const;
      const given = pick(env, (name) => name.startsWith('GIT_CONFIG_'));
      const variables = { ...given, [names[0]]: env[names[0]], [names[1]]: env[names[1]] };
      const line = await checkout.text(['var', `GIT_${role}_IDENT`], { variables }).catch(refuseUnknownUser);
      [, identity[names[0]], identity[names[1]]] = /^(.*) <(.*)> /.exec(line) ?? [];
    }
    const signs = (await checkout.text(['config', '--type=bool', '--default=false', 'commit.gpgsign'])) === 'true';
    return new Committer(checkout, identity, signs, env);
  }

  private constructor(checkout: Git, identity: Environment, signs: boolean, env: Environment) {
    this.#checkout = checkout;
    this.#identity = identity;
    this.#signs = signs;
    this.#env = env;
  }

  /**
   * Makes the commits on top of `tip`, and gives their ids, or the output of a hook that refused one. With `isConfined`
   * the hooks have only the rights of `settings`. Otherwise they run as for the user's own commit.
   */
  async commit(
    worktree: LandingWorktree,
    planned: PlannedCommit[],
    { tip, settings, isConfined }: { tip: string; settings: Settings; isConfined: boolean },
  ): Promise<{ commits: string[] } | { refusal: string }> {
    const { git } = worktree;
    if (!(await this.#mayHaveHooks(git))) return { commits: await this.#commitWithoutHooks(worktree, planned, tip) };
    const messageFile = join(await worktree.supportFolder(), 'commit-message');
    const command = this.#commitCommand(messageFile, isConfined);
    const rights: Settings = isConfined ? settings : { ...settings, access: 'full', env_allow: ['*'] };
    const commits: string[] = [];
    for (const { draft, message, author } of planned) {
      const parent = commits.at(-1) ?? tip;
      // A hook may have formatted the files of an earlier commit, which this one must not undo.
      const tree = parent === tip ? draft : await combineOr(git, parent, { base: `${draft}^`, work: draft }, draft);
      await worktree.checkOut(parent, tree);
      await writeWhole(messageFile, message);
      const variables = { ...this.#identity, ...author };
      const { passed, output } = await worktree.run({
        command,
        settings: rights,
        env: { ...WITHOUT_CHECKOUT, ...variables },
      });
      if (!passed) return { refusal: output };
      commits.push(await this.#signed(await git.text(['rev-parse', 'HEAD']), parent, variables));
    }
    return { commits };
  }

  /** Any sign of a hook counts, and git then decides whether it runs. */
  async #mayHaveHooks(inWorktree: Git): Promise<boolean> {
    if (this.#env.GIT_CONFIG_COUNT || this.#env.GIT_CONFIG_PARAMETERS) return true;
    const keys = [...this.#checkout.settings.keys(), ...inWorktree.settings.keys()];
    if (keys.some((key) => key === 'core.hookspath' || key.startsWith('hook.'))) return true;
    return readdir(join(inWorktree.repository.commonDir, 'hooks')).then(
      (names) => names.some((name) => !name.endsWith('.sample')),
      (error) => codeOf(error) !== 'ENOENT',
    );
  }

  /** Makes the commits that `git commit` would. Only hooks need the files on disk, so this saves three passes over them. */
  async #commitWithoutHooks(worktree: LandingWorktree, planned: PlannedCommit[], tip: string): Promise<string[]> {
    const dates = pick(this.#env, (name) => /^GIT_(AUTHOR|COMMITTER)_DATE$/.test(name));
    const commits: string[] = [];
    for (const { draft, message, author } of planned) {
      await worktree.updateSubmodules(draft);
      const { stdout: tidy } = await this.#checkout.run(['stripspace'], { input: message });
      commits.push(
        await this.#commitTree(draft, commits.at(-1) ?? tip, tidy, { ...dates, ...this.#identity, ...author }),
      );
    }
    return commits;
  }

  #commitCommand(messageFile: string, isConfined: boolean): string {
    const { repository, settings } = this.#checkout;
    const hooks = settings.get('core.hookspath');
    // Outside the sandbox the hooks come from the user's checkout, because a task may have changed those of the project.
    const usersHooks =
      hooks && !isConfined ? [`core.hooksPath=${resolve(repository.top, expandHome(hooks, this.#env.HOME))}`] : [];
    const overrides = [...NO_BACKGROUND_WORK, 'i18n.commitEncoding=UTF-8', ...usersHooks].flatMap((each) => [
      '-c',
      each,
    ]);
    const options = ['--quiet', '--no-gpg-sign', '--allow-empty', '--allow-empty-message', '--cleanup=whitespace'];
    return ['git', ...overrides, 'commit', ...options, '-F', messageFile].map(shellQuote).join(' ');
  }

  /**
   * Makes the commit again on `parent`, signed if the user signs. The user's key is out of a sandbox's reach, and its
   * passphrase may need the terminal. A hook that made commits of its own cannot give the branch another history either.
   */
  async #signed(commit: string, parent: string, variables: Environment): Promise<string> {
    const git = this.#checkout;
    if (!this.#signs && (await resolveRevision(git, `${commit}^`)) === parent) return commit;
    const message = await git.text(['rev-list', '-1', '--no-commit-header', '--format=%B', commit, '--']);
    return this.#commitTree(commit, parent, message, variables);
  }

  #commitTree(files: string, parent: string, input: string | Buffer, variables: Environment): Promise<string> {
    const options = [this.#signs ? '--gpg-sign' : '--no-gpg-sign', '-p', parent];
    return this.#checkout.text(['commit-tree', ...options, `${files}^{tree}`], { input, variables });
  }
}

function refuseUnknownUser(error: unknown): never {
  const advice = 'Set user.name and user.email with `git config`, and land again.';
  const cause = messageOf(error).split('\n').at(-1);
  throw new ErrandError(
    'git_failed',
    `The commits are to be yours, and git does not know who you are (${cause}). ${advice}`,
  );
}
