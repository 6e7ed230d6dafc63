import { execFileSync } from 'node:child_process';

const GIT_WITH_IDENTITY = 'git() { command git -c user.name=test -c user.email=test@example.com "$@"; }';

/** Runs shell commands in a world, as an agent or a person would. */
export function shellOf({ cwd: folder, env }) {
  return (command, cwd = folder) =>
    execFileSync('sh', ['-ec', `${GIT_WITH_IDENTITY}; ${command}`], { cwd, env, encoding: 'utf8', stdio: 'pipe' });
}
