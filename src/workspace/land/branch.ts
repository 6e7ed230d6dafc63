import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ErrandError } from '../../core/errors.ts';
import { shellWord, shortId } from '../../core/text.ts';
import { statOf } from '../files.ts';
import type { Git } from '../git/open.ts';
import { errandBranch, isAncestor, resolveRevision } from '../git/trees.ts';
import { withLock } from '../lock.ts';
import { lockOf } from '../worktree/records.ts';

/** git holds a branch's lock for a moment only. A lock that lasts this long was left by a git that was killed. */
const STALE_LOCK_MS = 1000;

interface BranchRequest {
  name: string | undefined;
  /** The id after which a branch with no name is called. */
  id: string;
  onto: string | undefined;
  isDryRun: boolean;
  signal: AbortSignal;
  /** Called if another landing has the branch. */
  onWait(): void;
}

/** The branch on which work lands. It moves by one whole piece at a time. In a dry run, it moves only in this object. */
export class LandingBranch {
  readonly #git: Git;
  readonly #ref: string;
  readonly #isDryRun: boolean;
  #exists = false;
  readonly name: string;
  /** The branch's last commit when the landing began. */
  start = '';
  tip = '';

  /** Runs `use` while no other landing, in any process, has this branch. `git` is that of the user's checkout. */
  static async use<T>(git: Git, request: BranchRequest, use: (branch: LandingBranch) => Promise<T>): Promise<T> {
    const name = request.name ?? (await errandBranch(git, `land-${shortId(request.id)}`));
    const { code } = await git.run(['check-ref-format', `refs/heads/${name}`], { allow: [1] });
    if (code !== 0 || /^(-|(HEAD|@)$|refs\/)/.test(name)) {
      throw new ErrandError('invalid_input', `${JSON.stringify(name)} cannot be the name of a branch.`);
    }
    const key = createHash('sha256').update(name.toLowerCase()).digest('hex').slice(0, 16);
    const open = async () => {
      const branch = new LandingBranch(git, name, request.isDryRun);
      await branch.#findStart(request.onto);
      return use(branch);
    };
    return request.isDryRun ? open() : withLock(join(git.repository.commonDir, `errand-land-${key}`), open, request);
  }

  private constructor(git: Git, name: string, isDryRun: boolean) {
    this.#git = git;
    this.#ref = `refs/heads/${name}`;
    this.#isDryRun = isDryRun;
    this.name = name;
  }

  get exists(): boolean {
    return this.#exists;
  }

  /** Makes the branch if it is new. git refuses if somebody else has moved it meanwhile. */
  async moveTo(commit: string): Promise<void> {
    if (!this.#isDryRun) {
      await this.#requireNotCheckedOut();
      await this.#removeStaleLock();
      const before = this.#exists ? this.tip : '';
      await this.#git.run(['update-ref', '--no-deref', '-m', 'errand land', this.#ref, commit, before]);
      this.#exists = true;
    }
    this.tip = commit;
  }

  /** The commands with which the user can review, push or merge the branch. There are none if `HEAD` has all of it. */
  async nextCommands(): Promise<string[]> {
    if (this.#isDryRun || !this.#exists || (await isAncestor(this.#git, this.tip, 'HEAD').catch(() => false)))
      return [];
    const name = shellWord(this.name);
    const remotes = [...this.#git.settings.keys()].flatMap((key) => /^remote\.(.+)\.url$/s.exec(key)?.[1] ?? []);
    const preferred = this.#git.settings.get('remote.pushdefault') ?? 'origin';
    const remote = remotes.includes(preferred) ? preferred : (remotes[0] ?? preferred);
    return [`git log --stat ..${name}`, `git push -u ${shellWord(remote)} ${name}`, `git merge ${name}`];
  }

  async #findStart(onto: string | undefined): Promise<void> {
    const git = this.#git;
    await this.#requireNotCheckedOut();
    const existing = await resolveRevision(git, this.#ref);
    const wanted = onto?.startsWith('-') ? undefined : await resolveRevision(git, `${onto ?? 'HEAD'}^{commit}`);
    if (onto !== undefined && !wanted) {
      throw new ErrandError('invalid_input', `${JSON.stringify(onto)} names no commit in ${git.repository.top}.`);
    }
    if (existing && onto !== undefined && wanted && !(await isAncestor(git, wanted, existing))) {
      const advice = 'Name a new branch, or leave out onto to extend this one.';
      throw new ErrandError('wrong_state', `The branch ${this.name} exists, and does not contain ${onto}. ${advice}`);
    }
    const start = existing ?? wanted;
    if (!start) throw new ErrandError('wrong_state', `${git.repository.top} has no commit yet to land on.`);
    this.#exists = existing !== undefined;
    this.start = start;
    this.tip = start;
  }

  /** Case is ignored, because on a Mac `Main` and `main` are one file. */
  async #requireNotCheckedOut(): Promise<void> {
    // git fails to list the worktrees while another task's is half made or half removed.
    const list = () => this.#git.fields(['worktree', 'list', '--porcelain', '-z']);
    const fields = await withLock(lockOf(this.#git.repository), list);
    const at = fields.findIndex((field) => field.toLowerCase() === `branch ${this.#ref}`.toLowerCase());
    if (at < 0) return this.#requireNotBeingRebased();
    const folder = fields.slice(0, at).findLast((field) => field.startsWith('worktree '));
    throw new ErrandError(
      'wrong_state',
      `The branch ${this.name} is checked out in ${folder?.slice('worktree '.length)}, and land never changes a checkout. ` +
        'Name another branch, or switch away from this one.',
    );
  }

  /** During a rebase no checkout is on the branch, and the end of the rebase would drop what has landed meanwhile. */
  #requireNotBeingRebased(): void {
    const { commonDir } = this.#git.repository;
    const linked = join(commonDir, 'worktrees');
    const gitDirs = [commonDir, ...(existsSync(linked) ? readdirSync(linked) : []).map((name) => join(linked, name))];
    const files = gitDirs.flatMap((folder) =>
      ['merge', 'apply'].map((kind) => join(folder, `rebase-${kind}/head-name`)),
    );
    if (files.some((file) => statOf(file)?.isFile() && readFileSync(file, 'utf8').trim() === this.#ref)) {
      throw new ErrandError('wrong_state', `The branch ${this.name} is being rebased. Finish that first.`);
    }
  }

  async #removeStaleLock(): Promise<void> {
    const lock = join(this.#git.repository.commonDir, `${this.#ref}.lock`);
    if (!existsSync(lock)) return;
    await sleep(STALE_LOCK_MS);
    await rm(lock, { force: true });
  }
}
