import { spawnSync } from 'node:child_process';
import { tempVariables } from '../scratch.ts';
import type { Rule, Sandbox } from './types.ts';

/**
 * The last two rules are for the bash 3.2 of macOS. It may ignore TMPDIR for a here-document, and uses /var/tmp if that
 * folder seems writable, and otherwise the current folder. Writing a folder's data does not allow making files in it.
 */
const BASE_PROFILE = `(version 1)
(allow default)
(deny file-write* (subpath "/"))
(allow file-write* (regex #"^/dev/(null|zero|ptmx|dtracehelper|tty.*|fd/.*)$"))
(deny lsopen appleevent-send job-creation)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))
(allow file-write-data (literal "/private/var/tmp"))
(allow file-write* (regex #"^/private/var/tmp/sh-thd[^/]*$"))`;

let userFolders: string[] | undefined;

/** The sandbox on macOS. `sandbox-exec` replaces itself with the command. In a profile, the last matching rule wins. */
export function seatbelt(program: string): Sandbox {
  return {
    name: 'Seatbelt',
    program,
    wrappers: 0,
    wrap({ command, cwd, env }, policy) {
      const rules: Rule[] = policy ? [...policy.rules, { path: policy.temp, mode: 'write' }] : [];
      // Paths go in as parameters, so that no character in one can be taken for part of the profile.
      const parameters = rules.flatMap(({ path }, index) => ['-D', `PATH${index}=${path}`]);
      const profile = [
        BASE_PROFILE,
        ...rules.map(({ mode }, index) => seatbeltClauses(mode, `(param "PATH${index}")`)),
      ].join('\n');
      return {
        command: [program, ...parameters, '-p', profile, '--', ...command],
        cwd,
        env: policy ? { ...env, ...tempVariables(policy.temp) } : env,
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

/**
 * The user's temporary and cache folders on macOS, which `mktemp`, clang and Apple's libraries use whatever TMPDIR says.
 * Other systems have none.
 */
export function macUserFolders(): string[] {
  if (process.platform !== 'darwin') return [];
  if (userFolders) return userFolders;
  const found = ['DARWIN_USER_TEMP_DIR', 'DARWIN_USER_CACHE_DIR']
    .map((name) => spawnSync('/usr/bin/getconf', [name], { env: {}, encoding: 'utf8' }))
    .flatMap(({ status, stdout }) => (status === 0 && stdout.startsWith('/') ? stdout.trim() : []));
  // A lookup can fail on a busy machine, so only a complete answer is kept.
  if (found.length === 2) userFolders = found;
  return found;
}
