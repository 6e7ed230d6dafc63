// The rules for Codex's own sandbox, in which it runs its commands.

import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { isWithin } from '../../core/paths.ts';
import { oneLine } from '../../core/text.ts';
import { isFolder, realPath } from '../../processes/folders.ts';
import { policyFor } from '../../processes/sandbox/policy.ts';
import type { Rule } from '../../processes/sandbox/types.ts';
import { tempVariables } from '../../processes/scratch.ts';
import { numberAt, textAt } from '../shared/fields.ts';
import type { JsonRpcClient } from '../shared/json-lines.ts';
import { type Restrictions, usersRestrictions } from './restrictions.ts';

const MODES = { read: 'read', write: 'write', hide: 'none' } as const;

/** The Codex commands whose sandbox has worked in this process, so that each is tested only once. */
const programsWithWorkingSandbox = new Set<string>();

export interface CodexSandbox {
  /** A permission profile, in the form of Codex's settings. */
  profile: { filesystem: object; network: object };
  /** The variables that lead commands to a temporary folder that they may write. */
  variables: Record<string, string>;
}

/**
 * Gives Codex's sandbox the same rules as errand's, and what the user's own settings forbid. Under `read` access
 * it is on even with `sandbox: off`. Returns `undefined` if commands are to run with no sandbox.
 */
export async function sandboxFor(
  context: DriverContext,
  rpc: JsonRpcClient,
  config: unknown,
): Promise<CodexSandbox | undefined> {
  const { access, sandbox } = context.spec.settings;
  const restrictions = usersRestrictions(config, context.folder);
  const writesAnywhere = access === 'full' || (access === 'write' && sandbox === 'off');
  if (restrictions) {
    // Only the sandbox can enforce these. It must not be given `/` to write, where it would make folders such as `.git`.
    const text = `${context.agent.name}'s commands can write only in the task's folder, because its own settings deny paths or the network, and that takes its sandbox.`;
    if (writesAnywhere) context.emit({ type: 'warning', text });
    return confinedToTask(context, restrictions);
  }
  if (writesAnywhere) return undefined;
  const problem = access === 'write' ? await sandboxProblem(context, rpc) : undefined;
  if (!problem) return confinedToTask(context);
  if (sandbox === 'required') throw new Error(`The setting sandbox: required refuses to run this: ${problem}.`);
  context.emit({ type: 'warning', text: `This task's shell is not confined to its folder: ${problem}.` });
  return undefined;
}

function confinedToTask(
  { taskId, folder, worktree, subagentLeads, env, home, spec }: DriverContext,
  restrictions?: Restrictions,
): CodexSandbox {
  const { rules, temp, subagents } = policyFor({
    taskId,
    folder,
    worktree,
    subagentLeads,
    env,
    home,
    settings: spec.settings,
  });
  // errand's home holds files that come and go, so it stays hidden as a whole.
  const needsOpening = ({ path }: Rule) =>
    process.platform === 'linux' && spec.settings.access === 'read' && path !== realPath(home);
  // Codex assumes that every writable path is a folder, and does not start if one is a file.
  const usable = rules
    .filter(({ path, mode }) => mode !== 'write' || isFolder(path))
    .flatMap((rule) => (needsOpening(rule) ? exceptOwn(rule, folder, rules) : rule));
  const filesystem = {
    '/': 'read',
    ...Object.fromEntries(usable.map(({ path, mode }) => [path, MODES[mode]])),
    [temp]: 'write',
    // On Linux, Codex shows a readable folder inside a hidden one only if a writable one lies between them. This one
    // holds nothing but the readable folder.
    ...(subagents && process.platform === 'linux' && { [dirname(subagents)]: 'write' }),
    ...restrictions?.filesystem,
  };
  const network = restrictions?.network ?? { enabled: true };
  return { profile: { filesystem, network }, variables: tempVariables(temp) };
}

/**
 * On Linux, Codex cannot show a read-only worktree inside a hidden folder. So a rule that hides the task's own folder is
 * replaced by rules that hide the neighbours which exist now.
 */
function exceptOwn(rule: Rule, folder: string, rules: Rule[]): Rule[] {
  if (rule.mode !== 'hide' || !isWithin(rule.path, folder)) return [rule];
  return readdirSync(rule.path)
    .map((name) => join(rule.path, name))
    .filter((path) => isFolder(path) && !rules.some((other) => other.path === path))
    .flatMap((path) => exceptOwn({ path, mode: 'hide' }, folder, rules));
}

/**
 * Tests Codex's sandbox. Where the system forbids sandboxes, as containers often do, every command would fail in it.
 */
async function sandboxProblem({ agent, processes }: DriverContext, rpc: JsonRpcClient): Promise<string | undefined> {
  const program = String(agent.command);
  if (programsWithWorkingSandbox.has(program) || (await processes.canConfine())) return undefined;
  const trial = { command: ['/bin/sh', '-c', ':'], sandboxPolicy: { type: 'readOnly', networkAccess: true } };
  const result = await rpc.call('command/exec', trial).catch(() => undefined);
  if (numberAt(result, 'exitCode'))
    return `Codex's sandbox does not work here (${oneLine(textAt(result, 'stderr'), 200)})`;
  programsWithWorkingSandbox.add(program);
  return undefined;
}
