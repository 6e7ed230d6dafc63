import { isatty } from 'node:tty';
import { ErrandError } from '../core/errors.ts';
import type { Environment } from '../core/settings.ts';

/** The shell tools of these programs have no terminal. A person's terminal may have the variable too, as in an editor. */
const MARKERS_WITHOUT_TERMINAL = ['CLAUDECODE', 'OPENCODE', 'HERMES_SESSION_ID'];
/**
 * The shell tools of Codex and Gemini CLI can have a terminal, on which the model types. `ERRAND_TASK_ID` also marks
 * the checks and hooks of a landing, which belong to no live task, but which an agent can choose or write.
 */
const MARKERS = ['CODEX_THREAD_ID', 'GEMINI_CLI', 'ERRAND_TASK_ID'];

/** Every variable by which `isInAgentsShell` knows an agent program. */
export const AGENT_SHELL_VARIABLES: string[] = [...MARKERS, ...MARKERS_WITHOUT_TERMINAL];

/** Whether an agent may have chosen to run this process, as far as its variables tell. */
export function isInAgentsShell(env: Environment): boolean {
  return (isatty(0) ? MARKERS : AGENT_SHELL_VARIABLES).some((name) => env[name]);
}

/** Guards an answer to an approval. */
export function refuseInAgentsShell(env: Environment): void {
  if (!isInAgentsShell(env)) return;
  throw new ErrandError(
    'access_denied',
    "Only a person can answer an approval, and this is an agent's shell. Ask the user to answer it in a terminal of their own.",
  );
}
