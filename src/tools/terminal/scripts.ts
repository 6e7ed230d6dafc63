import { shellQuote } from '../../core/text.ts';

// What errand says to the shell. It is all POSIX, so that it works in sh where there is no bash.

/** Starts every report on a command's end. A control character, so that ordinary output is never held back. */
export const MARK = '\x1e';

/** After an unclosed `$(`, bash 5.2 can misread the quotes of its next line. A plain syntax error resets its parser. */
const RESET_PARSER = "command eval ')' || :";

/**
 * The process that errand starts. It runs a shell each time it reads the token, and reports that shell's end, so
 * `exit` costs no background job. `cat` turns the output into a real pipe: /dev/stderr cannot be opened on a socket.
 */
export function supervisorScript(token: string): string {
  return `while read -r line; do [ "$line" = ${token} ] || continue; "$0"; ${report(token, 'exited')}; done 2>&1 | cat`;
}

/** Starts a shell in the folder, and with the variables, that the last one saved. `unsaved` names are left out. */
export function startScript(token: string, stateFile: string, unsaved: string[]): string {
  const state = shellQuote(stateFile);
  return `${token}
__errand_save() { (unset SHLVL ${unsaved.join(' ')}; export PWD; export -p >|${state}); }
if [ -r ${state} ]; then command . ${state}; cd "$PWD" || cd .; fi 2>/dev/null
trap '{ set +euvx; __errand_save; } 2>/dev/null' EXIT
trap 'trap - EXIT; exit 143' TERM
`;
}

/** `eval` contains syntax errors, and its redirections undo any `exec >file` and keep the command off our stdin. */
export function commandScript(token: string, command: string): string {
  const run = `command eval ${shellQuote(command)} </dev/null 9>&1 >&9 2>&9 9>&-`;
  return `${run}; { __errand_status=$?; set +euvx; ${RESET_PARSER}; __errand_save; ${report(token, 'ready', '$__errand_status')}; } 2>/dev/null\n`;
}

export function reportPattern(token: string): RegExp {
  return new RegExp(`${MARK}${token} (ready|exited) (\\d+)\n`);
}

function report(token: string, state: 'ready' | 'exited', status = '$?'): string {
  return `command printf '\\036${token} ${state} %s\\n' "${status}"`;
}
