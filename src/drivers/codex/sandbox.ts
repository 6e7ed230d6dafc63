import type { DriverContext } from '../../core/driver.ts';
import { oneLine } from '../../core/text.ts';
import { isFolder } from '../../processes/sandbox/paths.ts';
import { policyFor } from '../../processes/sandbox/policy.ts';
import { numberAt, textAt } from '../shared/fields.ts';
import type { JsonRpc } from '../shared/json-rpc.ts';

const PROFILE = 'errand';
const MODES = { read: 'read', write: 'write', hide: 'none' } as const;
const UNCONFINED = { params: { sandbox: 'danger-full-access' }, config: {} };

/** The programs whose sandbox has worked in this process, so that it is tried once. */
const working = new Set<string>();

interface SandboxSettings {
  params: object;
  config: object;
}

/** Gives Codex's own sandbox the same rules as errand's. Under `read` access it stays on, whatever the settings. */
export async function sandboxSettings(context: DriverContext, rpc: JsonRpc): Promise<SandboxSettings> {
  const { access, sandbox } = context.spec.settings;
  if (access === 'full' || (access === 'write' && sandbox === 'off')) return UNCONFINED;
  const fault = access === 'write' ? await sandboxFault(context, rpc) : undefined;
  if (!fault) return profile(context);
  if (sandbox === 'required') throw new Error(`The setting sandbox: required refuses to run this: ${fault}.`);
  context.emit({ type: 'warning', text: `This task's shell is not confined to its folder: ${fault}.` });
  return UNCONFINED;
}

function profile({ taskId, folder, worktree, env, home, spec }: DriverContext): SandboxSettings {
  const { rules, temp } = policyFor({ taskId, folder, worktree, env, home, settings: spec.settings });
  // Codex takes every writable path for a folder, and does not start if one is a file.
  const usable = rules.filter(({ path, mode }) => mode !== 'write' || isFolder(path));
  const filesystem = {
    '/': 'read',
    ...Object.fromEntries(usable.map(({ path, mode }) => [path, MODES[mode]])),
    [temp]: 'write',
  };
  return {
    params: { permissions: PROFILE },
    config: {
      [`permissions.${PROFILE}`]: { filesystem, network: { enabled: true } },
      'shell_environment_policy.set.TMPDIR': temp,
    },
  };
}

/** Where the system forbids sandboxes, as containers often do, every command would fail in Codex's. */
async function sandboxFault({ agent, processes }: DriverContext, rpc: JsonRpc): Promise<string | undefined> {
  const program = String(agent.command);
  if (working.has(program) || (await processes.canConfine())) return undefined;
  const trial = { command: ['/bin/sh', '-c', ':'], sandboxPolicy: { type: 'readOnly', networkAccess: true } };
  const result = await rpc.call('command/exec', trial).catch(() => undefined);
  if (numberAt(result, 'exitCode'))
    return `Codex's sandbox does not work here (${oneLine(textAt(result, 'stderr'), 200)})`;
  working.add(program);
  return undefined;
}
