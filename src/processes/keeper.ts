import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { ErrandError } from '../core/errors.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import type { Environment } from '../core/settings.ts';
import { pick, withoutTaskVariables } from './environment.ts';
import { identify } from './identity.ts';
import { withTag } from './marks.ts';

/** This variable carries, as JSON, the variables that `sh` would drop or change. */
const PACKED_VARIABLES = 'ERRAND_KEPT_VARIABLES';
const SHELL_VARIABLE = /^(IFS|OLDPWD|OPTIND|PPID|PS[124]|PWD|SHELLOPTS|SHLVL|_|errand_\w+)$/;

/*
 * The keeper is the subshell in this script. Its parent exits at once, so a program that kills the caller's process
 * tree does not find it. It first waits for the caller to close descriptor 3, so that the caller can identify it even
 * if the command ends immediately.
 *
 * The keeper gives up at 50 strikes, and a run that lasts more than two seconds clears the count. A command that fails
 * by itself gets 10 strikes. SIGHUP, SIGINT, SIGKILL and SIGTERM come from outside and say less about the command, so
 * each gets 1. From the second quick failure on, the keeper pauses before a restart, because an upgrade may have taken
 * the command's files away for a moment. `command -p` finds `date` and `sleep` whatever the PATH is.
 */
const KEEPER_SCRIPT = `
(
  read -r errand_go <&3
  exec 3<&-
  errand_strikes=0
  while [ "$errand_strikes" -lt 50 ]; do
    errand_failed=
    errand_started=$(command -p date +%s)
    "$@" && exit
    errand_status=$?
    case $errand_status in
      129 | 130 | 137 | 143) errand_strikes=$((errand_strikes + 1)) ;;
      *) errand_strikes=$((errand_strikes + 10)) errand_failed=yes ;;
    esac
    [ $(($(command -p date +%s) - errand_started)) -gt 2 ] && errand_strikes=0
    [ "$errand_failed" ] && [ "$errand_strikes" -ge 20 ] && [ "$errand_strikes" -lt 50 ] && command -p sleep 2
  done
  echo "errand: gave up restarting $1, which last ended with status $errand_status" >&2
) </dev/null >/dev/null &
echo $!
`;

/** Starts and returns a keeper, which outlives the caller and restarts the command until the command exits with 0. */
export async function startKept(
  command: string[],
  { env, logFile }: { env: Environment; logFile: string },
): Promise<ProcessIdentity> {
  const log = openSync(logFile, 'a', 0o600);
  const launcher = spawn('/bin/sh', ['-c', KEEPER_SCRIPT, 'errand-keeper', ...command], {
    cwd: '/',
    env: packVariables(withoutTaskVariables(env)),
    detached: true,
    // A task's processes are recognised by a file that they inherit at a fixed descriptor, their tag. Putting the log
    // at that descriptor drops any tag that this process has, so that the keeper does not count as part of a task.
    stdio: withTag(['ignore', 'pipe', log, 'pipe'], log),
  });
  closeSync(log);
  try {
    await once(launcher, 'spawn');
    const [printed] = await Promise.all([launcher.stdout?.toArray(), once(launcher, 'exit')]);
    const keeper = identify(Number(printed?.join('')));
    if (!keeper) throw new ErrandError('runner_unreachable', `The runner's keeper did not start. See ${logFile}.`);
    return keeper;
  } finally {
    launcher.stdio[3]?.destroy();
  }
}

/** The keeper's command calls this first, to get back the variables that did not survive the shell. */
export function restoreKeptVariables(env: NodeJS.ProcessEnv = process.env): void {
  const packed = env[PACKED_VARIABLES];
  delete env[PACKED_VARIABLES];
  if (packed) Object.assign(env, JSON.parse(packed));
}

function packVariables(env: Environment): Record<string, string> {
  const isChangedByShell = (name: string) => !/^[A-Za-z_]\w*$/.test(name) || SHELL_VARIABLE.test(name);
  return {
    ...pick(env, (name) => !isChangedByShell(name)),
    [PACKED_VARIABLES]: JSON.stringify(pick(env, isChangedByShell)),
  };
}
