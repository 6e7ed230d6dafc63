// The operating system's sandbox: how to find it, and how to run a command in it under a policy.
import { execFile } from 'node:child_process';
import { lstatSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { Environment } from '../../core/settings.ts';
import { oneLine } from '../../core/text.ts';
import { pick } from '../environment.ts';
import { isFolder, realPath } from '../folders.ts';
import { findProgram } from '../programs.ts';
import { SANDBOXED_TASK, SCRATCH_ROOT } from '../scratch.ts';

/** A command, with the folder and the environment to start it in. */
export interface Launch {
  command: string[];
  cwd: string;
  env: Environment;
}

/**
 * Applies to a path and everything below it, unless a deeper rule says otherwise. With no rule, a path is read-
 * only.
 */
export interface Rule {
  /** The path exists, and has no symlinks in it. */
  path: string;
  mode: 'write' | 'read' | 'hide';
}

export interface Policy {
  taskId: string;
  /** Outer paths come first, so that a later rule wins. */
  rules: Rule[];
  /** A folder of the task's own for temporary files. */
  temp: string;
  /** The task's goal and context, which may name files in /tmp that the task needs. */
  brief: string;
}

export interface Sandbox {
  name: string;
  /** How many processes of its own the sandbox puts between errand and the command. */
  wrappers: number;
  /** With no policy, nothing is writable and nothing is hidden. */
  wrap(launch: Launch, policy?: Policy): Launch;
}

export interface Availability {
  /** Undefined if no sandbox works on this machine. */
  sandbox?: Sandbox;
  /** The sandbox's name, or what is wrong. */
  detail: string;
}

const PROBE_TIMEOUT_MS = 30_000;
const SYSTEM_FOLDER = /^\/(usr\/(local\/)?)?bin$/;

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

const SEATBELT_BASE_PROFILE = `(version 1)
(allow default)
(deny file-write* (subpath "/"))
(allow file-write* (regex #"^/dev/(null|zero|ptmx|dtracehelper|tty.*|fd/.*)$"))
(deny lsopen appleevent-send job-creation)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))`;

const probes = new Map<string, Promise<Availability>>();

export async function sandboxStatus(env: Environment): Promise<{ available: boolean; detail: string }> {
  const { sandbox, detail } = await findSandbox(env);
  return { available: sandbox !== undefined, detail };
}

/** An installed sandbox may still be unusable, so each errand process tries it once. */
export async function findSandbox(env: Environment): Promise<Availability> {
  const isMac = process.platform === 'darwin';
  const program = isMac ? '/usr/bin/sandbox-exec' : findBubblewrap(env);
  if (!program) return { detail: 'bubblewrap is not installed (no bwrap on the PATH)' };
  const probe = probes.get(program) ?? tryOut(program, isMac ? seatbelt(program) : bubblewrap(program));
  probes.set(program, probe);
  return probe;
}

/**
 * System folders are searched first, because a PATH often starts with project folders where a task could put a
 * fake.
 */
function findBubblewrap(env: Environment): string | undefined {
  const folders = (env.PATH ?? '').split(delimiter).filter((folder) => folder.startsWith('/'));
  const ordered = [...folders.filter((folder) => SYSTEM_FOLDER.test(folder)), ...folders];
  return findProgram('bwrap', { env: { PATH: ordered.join(delimiter) }, cwd: '/' });
}

function tryOut(program: string, sandbox: Sandbox): Promise<Availability> {
  const trial = { command: ['/bin/sh', '-c', ':'], cwd: '/', env: {} };
  const { command, env } = sandbox.wrap(trial);
  return new Promise((resolve) => {
    execFile(program, command.slice(1), { cwd: '/', env, timeout: PROBE_TIMEOUT_MS }, (error, _, stderr) => {
      if (!error) return resolve({ sandbox, detail: sandbox.name });
      // If the sandbox printed nothing, the machine caused the failure. That may be temporary, so it is not remembered.
      if (!stderr) probes.delete(program);
      const cause = oneLine(stderr, 200) || (error.signal ?? error.code);
      resolve({ detail: `${sandbox.name} is installed but cannot start a sandbox here (${cause})` });
    });
  });
}

/** The sandbox on Linux. Its two wrappers are a monitor process outside the sandbox and an init process inside. */
function bubblewrap(program: string): Sandbox {
  return {
    name: 'bubblewrap',
    wrappers: 2,
    wrap(launch, policy) {
      // bubblewrap starts unconfined, so variables that load code into a program are set only once it is inside.
      const loadsCode = (name: string) => name.startsWith('LD_');
      const inside = { ...pick(launch.env, loadsCode), TMPDIR: '/tmp' };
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

/** The sandbox on macOS. `sandbox-exec` replaces itself with the command. In a profile, the last matching rule wins. */
function seatbelt(program: string): Sandbox {
  return {
    name: 'Seatbelt',
    wrappers: 0,
    wrap({ command, cwd, env }, policy) {
      const rules: Rule[] = policy ? [...policy.rules, { path: policy.temp, mode: 'write' }] : [];
      // Paths go in as parameters, so that no character in one can be taken for part of the profile.
      const parameters = rules.flatMap(({ path }, index) => ['-D', `PATH${index}=${path}`]);
      const profile = [
        SEATBELT_BASE_PROFILE,
        ...rules.map(({ mode }, index) => seatbeltClauses(mode, `(param "PATH${index}")`)),
      ].join('\n');
      return {
        command: [program, ...parameters, '-p', profile, '--', ...command],
        cwd,
        env: policy ? { ...env, TMPDIR: policy.temp } : env,
      };
    },
  };
}

/** Metadata stays readable in a hidden folder, or no path to a worktree inside it could be resolved. */
function seatbeltClauses(mode: Rule['mode'], path: string): string {
  const readVerb = mode === 'hide' ? 'deny' : 'allow';
  return [
    `(${readVerb} file-read-data (subpath ${path}))`,
    `(${readVerb} network-outbound (remote unix-socket (subpath ${path})))`,
    `(${mode === 'write' ? 'allow' : 'deny'} file-write* (subpath ${path}))`,
    // Renaming the path would move the protected files below it out of reach of their rules.
    `(deny file-write-unlink (literal ${path}))`,
  ].join('\n');
}
