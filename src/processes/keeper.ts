import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { ErrandError } from '../core/errors.ts';
import type { ProcessIdentity } from '../core/processes.ts';
import type { Environment } from '../core/settings.ts';
import { pick, withoutTaskVariables } from './environment.ts';
import { identify } from './identity.ts';
import { withTag } from './marks.ts';

/** Carries, as JSON, the variables that `sh` would drop or change. */
const CARRIER = 'ERRAND_KEPT_VARIABLES';
const SHELL_VARIABLE = /^(IFS|OLDPWD|OPTIND|PPID|PS[124]|PWD|SHELLOPTS|SHLVL|_|errand_\w+)$/;

/*
 * The subshell is orphaned at once, so no walk down from the caller finds it. It then waits for the caller to close
 * descriptor 3, so that it is still there to be identified however soon the command ends.
 *
 * A run is an immediate failure if the command ended by itself within a second or two. SIGHUP, SIGINT, SIGKILL and
 * SIGTERM come from outside and say less about the command, so it takes many more of those to give up.
 * From the second immediate failure on it pauses, to outlast an upgrade that has taken the command's files away.
 * `command -p` finds `date` whatever the PATH is.
 */
const KEEPER = `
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

/** Runs the command under a keeper that outlives the caller and restarts it until it exits 0. Gives the keeper. */
export async function startKept(
  command: string[],
  { env, logFile }: { env: Environment; logFile: string },
): Promise<ProcessIdentity> {
  const log = openSync(logFile, 'a', 0o600);
  const launcher = spawn('/bin/sh', ['-c', KEEPER, 'errand-keeper', ...command], {
    cwd: '/',
    env: packVariables(withoutTaskVariables(env)),
    detached: true,
    // The log also takes the place of any tag that this process has inherited.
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

/** The kept command calls this first, to get back the variables that did not survive the shell. */
export function restoreKeptVariables(env: NodeJS.ProcessEnv = process.env): void {
  const packed = env[CARRIER];
  delete env[CARRIER];
  if (packed) Object.assign(env, JSON.parse(packed));
}

function packVariables(env: Environment): Record<string, string> {
  const isFragile = (name: string) => !/^[A-Za-z_]\w*$/.test(name) || SHELL_VARIABLE.test(name);
  return { ...pick(env, (name) => !isFragile(name)), [CARRIER]: JSON.stringify(pick(env, isFragile)) };
}
