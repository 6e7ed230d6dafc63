import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { pick } from '../environment.ts';
import { isFolder, realPath } from '../folders.ts';
import { findProgram } from '../programs.ts';
import { SANDBOXED_TASK, SCRATCH_ROOT, tempVariables } from '../scratch.ts';
import type { Launch, Policy, Rule, Sandbox } from './types.ts';

const IS_ROOT = process.getuid?.() === 0;

const BUBBLEWRAP_ISOLATION = [
  // Without capabilities nothing can be remounted or unmasked, and a nested namespace gets these mounts locked.
  '--unshare-user --cap-drop ALL',
  // Other processes cannot be read or signalled. SIGUSR1 alone would open a debugger in any Node program.
  '--unshare-pid --unshare-ipc',
  '--ro-bind / / --dev /dev --proc /proc',
  // Root needs SETFCAP to nest a sandbox, and may write the kernel's settings with no capability at all.
  ...(IS_ROOT ? ['--cap-add CAP_SETFCAP --ro-bind /proc/sys /proc/sys'] : []),
].flatMap((options) => options.split(' '));

/** The sandbox on Linux. Its two wrappers are a monitor process outside the sandbox and an init process inside. */
export function bubblewrap(program: string): Sandbox {
  return {
    name: 'bubblewrap',
    program,
    wrappers: 2,
    wrap(launch, policy) {
      // bubblewrap starts unconfined, so variables that load code into a program are set only once it is inside.
      const loadsCode = (name: string) => name.startsWith('LD_');
      const inside = { ...pick(launch.env, loadsCode), ...tempVariables('/tmp') };
      const options = [
        ...BUBBLEWRAP_ISOLATION,
        ...(policy ? bubblewrapMounts(launch, policy) : []),
        ...Object.entries(inside).flatMap((variable) => ['--setenv', ...variable]),
        ...['--chdir', launch.cwd],
      ];
      return {
        command: [program, ...options, '--', ...launch.command],
        cwd: '/',
        // Root's tar would fail to give files to other users, who do not exist inside.
        env: { ...(IS_ROOT && { TAR_OPTIONS: '--no-same-owner' }), ...pick(launch.env, (name) => !loadsCode(name)) },
      };
    },
  };
}

function bubblewrapMounts(launch: Launch, policy: Policy): string[] {
  const { taskId, rules, temp } = policy;
  const hiddenFolders = rules.filter(({ path, mode }) => mode === 'hide' && isFolder(path));
  return [
    ...['--bind', temp, '/tmp'],
    ...namedInTemp(launch, policy).flatMap((path) => ['--ro-bind-try', path, path]),
    ...rules.flatMap(mountFor),
    ...['--symlink', taskId, SANDBOXED_TASK],
    // Hidden folders become read-only last, because a path that stays visible inside one needs a mount
    // point made there.
    ...hiddenFolders.flatMap(({ path }) => ['--remount-ro', path]),
  ];
}

function mountFor({ path, mode }: Rule): string[] {
  if (mode !== 'hide') return [mode === 'write' ? '--bind' : '--ro-bind-try', path, path];
  return isFolder(path) ? ['--tmpfs', path] : ['--ro-bind', '/dev/null', path];
}

/**
 * A task has a /tmp of its own. These entries of the machine's /tmp show in it, because the task or its command
 * names them.
 */
function namedInTemp({ command, cwd, env }: Launch, { rules, temp, brief }: Policy): string[] {
  const program = realPath(findProgram(command[0] ?? '', { env, cwd }) ?? '');
  const paths = [cwd, program, process.execPath, process.argv[1], ...rules.map(({ path }) => path)];
  const text = [brief, ...command, ...Object.values(env)].join('\n');
  const names = [
    ...paths.flatMap((path) => /^\/tmp\/([^/]+)/.exec(path ?? '')?.[1] ?? []),
    ...(text.match(/(?<=(?<![\w.])\/tmp\/)[\p{L}\p{N}_.@+-]*[\p{L}\p{N}_]/gu) ?? []),
  ];
  return [...new Set(names)]
    .filter((name) => canMountOver(join('/tmp', name), join(temp, name)))
    .map((name) => join('/tmp', name))
    .filter((path) => path !== SCRATCH_ROOT);
}

/** Neither the source nor the target may be a link, which could lead to something hidden. */
function canMountOver(source: string, target: string): boolean {
  if (realPath(source) !== source) return false;
  const existing = lstatSync(target, { throwIfNoEntry: false });
  return !existing || (!existing.isSymbolicLink() && existing.isDirectory() === isFolder(source));
}
