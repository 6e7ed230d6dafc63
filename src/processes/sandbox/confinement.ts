import { basename, dirname, isAbsolute, join } from 'node:path';
import { ErrandError } from '../../core/errors.ts';
import { isWithin } from '../../core/paths.ts';
import type { SpawnRequest } from '../../core/processes.ts';
import type { Settings } from '../../core/settings.ts';
import { realPath } from '../folders.ts';
import { type Availability, findSandbox } from './os-sandbox.ts';
import { type PolicySubject, policyFor } from './policy.ts';
import type { Launch, Policy, Sandbox } from './types.ts';

export interface ConfinedTask extends PolicySubject {
  settings: Pick<Settings, 'access' | 'sandbox' | 'worktree_root'>;
  warn(text: string): void;
}

/** Decides, for one task, which processes run in the sandbox, and what happens on a machine that has no sandbox. */
export class SandboxDecider {
  readonly #task: ConfinedTask;
  #found: Promise<Availability> | undefined;
  #hasWarned = false;

  constructor(task: ConfinedTask) {
    this.#task = task;
  }

  async isPossible(): Promise<boolean> {
    return this.#task.settings.access !== 'full' && (await this.#availability()).sandbox !== undefined;
  }

  /** Returns undefined if the process is to run unconfined. Throws if it needs a sandbox and there is none. */
  async sandboxFor({ confine, role }: SpawnRequest): Promise<Sandbox | undefined> {
    const { access, sandbox: wanted } = this.#task.settings;
    if (!confine || access === 'full') return undefined;
    const { sandbox, detail } = await this.#availability();
    if (sandbox) return sandbox;

    if (wanted === 'required') {
      throw new ErrandError('access_denied', `The setting sandbox: required refuses to run this: ${detail}.`);
    }
    if (access === 'read' && role === 'tool') {
      throw new ErrandError(
        'access_denied',
        `A task with read access runs commands only in a sandbox, and ${detail}. access: write would allow it.`,
      );
    }
    if (wanted === 'auto' && !this.#hasWarned) {
      this.#hasWarned = true;
      this.#task.warn(`This task's shell is not confined to its folder: ${detail}.`);
    }
    return undefined;
  }

  wrap(sandbox: Sandbox, launch: Launch, alsoWritable: string[] | undefined): Launch {
    const policy = policyFor(this.#task, alsoWritable);
    requireVisible(launch.command[0] ?? '', policy);
    return sandbox.wrap(launch, policy);
  }

  /** The answer holds for the whole attempt, because the agent is given its tools on the strength of it. */
  #availability(): Promise<Availability> {
    this.#found ??= this.#find();
    return this.#found;
  }

  async #find(): Promise<Availability> {
    const { settings, env, home } = this.#task;
    if (settings.sandbox === 'off') return { detail: 'the setting sandbox is off' };
    const found = await findSandbox(env, { home, mode: settings.sandbox });
    if (!found.selfTest?.some(({ state }) => state === 'failed')) return found;
    // A write task with no sandbox is warned when it starts its first process.
    if (found.sandbox) this.#task.warn(`Some commands may fail in this task's sandbox: ${found.detail}.`);
    else if (settings.access === 'read') this.#task.warn(`This task gets no sandbox from errand: ${found.detail}.`);
    return found;
  }
}

/** The sandbox would only say that there is no such file, which the user can see is untrue. */
function requireVisible(program: string, { rules }: Policy): void {
  if (!isAbsolute(program)) return;
  // If the program is a link, both the link and its target must be visible.
  const paths = [join(realPath(dirname(program)) ?? dirname(program), basename(program)), realPath(program) ?? program];
  const hiding = paths
    .map((path) => rules.findLast((rule) => isWithin(rule.path, path)))
    .find((rule) => rule?.mode === 'hide');
  if (!hiding) return;
  throw new ErrandError(
    'access_denied',
    `${program} cannot run in the sandbox, which hides ${hiding.path}. Keep the program in another folder.`,
  );
}
