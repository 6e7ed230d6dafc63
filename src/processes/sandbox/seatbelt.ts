import type { Rule, Sandbox } from './types.ts';

const BASE = `(version 1)
(allow default)
(deny file-write* (subpath "/"))
(allow file-write* (regex #"^/dev/(null|zero|ptmx|dtracehelper|tty.*|fd/.*)$"))
(deny lsopen appleevent-send job-creation)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(deny signal process-info*)
(allow signal process-info* (target same-sandbox))`;

/** macOS. `sandbox-exec` becomes the command. In a profile, the last rule that matches wins. */
export function seatbelt(program: string): Sandbox {
  return {
    name: 'Seatbelt',
    wrappers: 0,
    wrap({ command, cwd, env }, policy) {
      const rules: Rule[] = policy ? [...policy.rules, { path: policy.temp, mode: 'write' }] : [];
      // Paths go in as parameters, so that no character in one can be taken for part of the profile.
      const parameters = rules.flatMap(({ path }, index) => ['-D', `PATH${index}=${path}`]);
      const profile = [BASE, ...rules.map(({ mode }, index) => clauses(mode, `(param "PATH${index}")`))].join('\n');
      return {
        command: [program, ...parameters, '-p', profile, '--', ...command],
        cwd,
        env: policy ? { ...env, TMPDIR: policy.temp } : env,
      };
    },
  };
}

/** Metadata stays readable in a hidden folder, or no path to a worktree inside it could be resolved. */
function clauses(mode: Rule['mode'], path: string): string {
  const see = mode === 'hide' ? 'deny' : 'allow';
  return [
    `(${see} file-read-data (subpath ${path}))`,
    `(${see} network-outbound (remote unix-socket (subpath ${path})))`,
    `(${mode === 'write' ? 'allow' : 'deny'} file-write* (subpath ${path}))`,
    // Renaming it would carry what is protected below it out from under its rules.
    `(deny file-write-unlink (literal ${path}))`,
  ].join('\n');
}
