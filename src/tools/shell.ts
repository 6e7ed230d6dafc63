import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DriverContext } from '../core/driver.ts';
import { looksSecret } from '../core/secrets.ts';
import { waitsForJobs } from '../core/shell-command.ts';
import { shellQuote } from '../core/text.ts';
import { MARKER } from '../processes/marks.ts';
import { findProgram } from '../processes/programs.ts';
import { OutputPipe } from './output-pipe.ts';
import { withoutModelKey } from './secrets.ts';

/** Nobody is there to use a pager or an editor, or to answer a prompt. */
const NON_INTERACTIVE_ENV = {
  TERM: 'dumb',
  NO_COLOR: '1',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  DEBIAN_FRONTEND: 'noninteractive',
  PYTHONUNBUFFERED: '1',
};

const MAX_REPORT_LENGTH = 64;

/**
 * The first character of the report that the shell prints when a command ends. Output is held back while it might be a
 * report, so this is a control character that ordinary output lacks.
 */
const REPORT_START = '\x1e';

/** After an unclosed `$(`, bash 5.2 can misread the quotes of its next line. A plain syntax error resets its parser. */
const RESET_PARSER = "command eval ')' || :";

/** A single `&`, which may start a background job. */
const AMPERSAND = /(?<![&|<>])&(?![&>])/;
/** A job is known by having started before the next command, and Linux gives start times in steps of 10 ms. */
const PAUSE_AFTER_JOB_MS = 20;

/**
 * A shell process that runs commands and reports the end of each one. Output is read only on demand, so a flood of
 * output waits in the pipe and not in memory.
 */
export class ShellProcess {
  /** The last command's exit code. Undefined if the shell was ended or died before it reported one. */
  status: number | undefined;
  readonly #context: DriverContext;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #token: string;
  readonly #startScript: string;
  readonly #stateFolder: string;
  /** The named pipe for the next command. It is used again until a command leaves a job that holds it. */
  #pipePath: string | undefined;
  #jobPipes: OutputPipe[] = [];
  #wake = () => {};
  #started = false;
  #unread = '';
  #errorOutput = '';
  #ending: Promise<void> | undefined;

  static async start(context: DriverContext): Promise<ShellProcess> {
    const { env, folder, processes } = context;
    const program = findProgram('bash', { env, cwd: folder }) ?? '/bin/sh';
    const token = randomUUID();
    // The saved state gets its own folder, so that the shell can write nothing else in the task's scratch folder.
    const stateFolder = join(await context.scratch(), 'shell');
    await mkdir(stateFolder, { recursive: true });
    const child = await processes.spawn({
      command: [program, '-c', supervisorScript(token), program],
      role: 'tool',
      // The supervisor's loop runs in a subshell, and the shell is the child of that.
      shellDepth: 2,
      // When stdin is a socket, bash assumes a remote login and reads ~/.bashrc, which may export keys. SHLVL prevents
      // that by making bash think that it is nested.
      env: { ...NON_INTERACTIVE_ENV, ...withoutModelKey(context), SHLVL: '1' },
      confine: true,
      writable: [stateFolder],
    });
    const secrets = Object.keys(env).filter((name) => /^[a-z_]\w*$/i.test(name) && looksSecret(name, env[name]));
    // Secrets must not be saved to disk. The marker, by which a shell's processes are found, differs for each shell.
    const script = startScript(token, join(stateFolder, 'state'), [MARKER, ...secrets]);
    return new ShellProcess(context, child, { token, script, stateFolder });
  }

  private constructor(
    context: DriverContext,
    child: ChildProcessWithoutNullStreams,
    { token, script, stateFolder }: Record<'token' | 'script' | 'stateFolder', string>,
  ) {
    this.#context = context;
    this.#child = child;
    this.#token = token;
    this.#startScript = script;
    this.#stateFolder = stateFolder;
    child.stdout.setEncoding('utf8');
    for (const event of ['readable', 'close', 'error']) child.stdout.on(event, () => this.#wake());
    // Write errors can be ignored, because `run` notices a dead shell by the end of its output.
    child.stdin.on('error', () => {});
    child.once('exit', () => this.end().catch(() => {}));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#errorOutput = (this.#errorOutput + text).slice(-2000);
    });
  }

  get isAlive(): boolean {
    return this.#ending === undefined;
  }

  /**
   * Yields a command's output until the command ends, together with what background jobs print. What they printed since
   * the last command comes first. `onOwnOutput` is called before each piece that shows that the command is at work.
   */
  async *run(command: string, onOwnOutput: () => void): AsyncGenerator<string> {
    let pipe = this.#openPipe();
    if (!pipe) {
      this.#pipePath = join(this.#stateFolder, `output-${randomUUID()}`);
      // Node cannot make a named pipe. If the shell cannot either, the command writes to the shell's own output.
      yield* this.#exchange(`command -p mkfifo -m 600 ${shellQuote(this.#pipePath)} 2>/dev/null`);
      if (this.status === undefined) return;
      pipe = this.#openPipe();
    }
    try {
      yield* this.#exchange(command, { pipe, onOwnOutput });
    } finally {
      if (pipe) this.#keepForJobs(pipe);
    }
    if (pipe?.isOpen || AMPERSAND.test(command)) await sleep(PAUSE_AFTER_JOB_MS);
  }

  /** Ends the shell with everything that it started. */
  end(): Promise<void> {
    // An escaped process could hold a pipe open for ever, so our ends of the pipes are closed too.
    this.#ending ??= this.#context.processes.end(this.#child).finally(() => {
      this.#child.stdout.destroy();
      for (const pipe of this.#jobPipes) pipe.close();
    });
    return this.#ending;
  }

  /** Sends one command to the shell, and yields output until the shell reports its end or dies. */
  async *#exchange(
    command: string,
    { pipe, onOwnOutput }: { pipe?: OutputPipe; onOwnOutput?: () => void } = {},
  ): AsyncGenerator<string> {
    this.status = undefined;
    const { stdin, stdout } = this.#child;
    stdin.write((this.#started ? '' : this.#startScript) + commandScript(this.#token, command, pipe && this.#pipePath));
    const ownsJobs = waitsForJobs(command);
    for (let isOver = false; !isOver; ) {
      const fromJobs = this.#jobPipes.map((each) => each.read()).join('');
      const fromShell = this.#readShellOutput();
      isOver = this.status !== undefined || stdout.destroyed;
      const own = ((isOver ? pipe?.finish() : pipe?.read()) ?? '') + fromShell;
      if (own || (fromJobs && ownsJobs)) onOwnOutput?.();
      if (own || fromJobs) yield fromJobs + own;
      else if (!isOver) await this.#moreOutput();
    }
    if (this.status !== undefined) return;
    await this.end();
    // Only the sandbox or the supervisor writes to stderr, to say why there is no shell.
    yield this.#unread + this.#errorOutput;
  }

  /** The shell's own output so far. If that has the report of the command's end, `status` is set. */
  #readShellOutput(): string {
    this.#unread += this.#child.stdout.read() ?? '';
    const report = reportPattern(this.#token).exec(this.#unread);
    if (!report) {
      const mark = this.#unread.indexOf(REPORT_START, this.#unread.length - MAX_REPORT_LENGTH);
      return this.#take(mark === -1 ? this.#unread.length : mark);
    }
    this.#started = report[1] === 'ready';
    this.status = Number(report[2]);
    return this.#take(report.index + report[0].length).slice(0, report.index);
  }

  #moreOutput(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  #openPipe(): OutputPipe | undefined {
    return this.#pipePath === undefined ? undefined : OutputPipe.open(this.#pipePath, () => this.#wake());
  }

  #keepForJobs(pipe: OutputPipe): void {
    if (!this.isAlive) pipe.close();
    if (pipe.isOpen) this.#pipePath = undefined;
    this.#jobPipes = [...this.#jobPipes, pipe].filter(({ isOpen }) => isOpen);
  }

  #take(length: number): string {
    const text = this.#unread.slice(0, length);
    this.#unread = this.#unread.slice(length);
    return text;
  }
}

// The scripts that errand sends to the shell follow. They use only POSIX, so that they work in sh where bash is
// missing.

/**
 * The script of the process that errand starts. It runs a new shell each time it reads the token, and reports when that
 * shell exits, so background jobs survive an `exit`. `cat` turns the output into a real pipe, because /dev/stderr
 * cannot be opened on a socket.
 */
function supervisorScript(token: string): string {
  return `while read -r line; do [ "$line" = ${token} ] || continue; "$0"; ${report(token, 'exited')}; done 2>&1 | cat`;
}

/**
 * Starts a shell with the folder and variables that the previous shell saved. Variables in `unsaved` are never saved.
 */
function startScript(token: string, stateFile: string, unsaved: string[]): string {
  const state = shellQuote(stateFile);
  return `${token}
__errand_save() { (unset SHLVL ${unsaved.join(' ')}; export PWD; export -p >|${state}); }
if [ -r ${state} ]; then command . ${state}; cd "$PWD" || cd .; fi 2>/dev/null
trap '{ set +euvx; __errand_save; } 2>/dev/null' EXIT
trap 'trap - EXIT; exit 143' TERM
`;
}

/**
 * `eval` keeps a syntax error from ending the shell. Its redirections undo any `exec >file`, and keep the command from
 * reading the scripts on stdin.
 */
function commandScript(token: string, command: string, pipePath: string | undefined): string {
  const output = pipePath === undefined ? '&1' : shellQuote(pipePath);
  const run = `command eval ${shellQuote(command)} </dev/null 9>${output} >&9 2>&9 9>&-`;
  return `${run}; { __errand_status=$?; set +euvx; ${RESET_PARSER}; __errand_save; ${report(token, 'ready', '$__errand_status')}; } 2>/dev/null\n`;
}

function reportPattern(token: string): RegExp {
  return new RegExp(`${REPORT_START}${token} (ready|exited) (\\d+)\n`);
}

function report(token: string, state: 'ready' | 'exited', status = '$?'): string {
  return `command printf '\\036${token} ${state} %s\\n' "${status}"`;
}
