import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { DriverContext } from '../../core/driver.ts';
import { looksSecret } from '../../core/secrets.ts';
import { MARKER } from '../../processes/marks.ts';
import { findProgram } from '../../processes/programs.ts';
import { withoutModelKey } from '../output/redaction.ts';
import { commandScript, MARK, reportPattern, startScript, supervisorScript } from './scripts.ts';

/** Nobody is there to page, edit or answer. */
const UNATTENDED = {
  TERM: 'dumb',
  NO_COLOR: '1',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  GIT_EDITOR: 'true',
  GIT_TERMINAL_PROMPT: '0',
  DEBIAN_FRONTEND: 'noninteractive',
  PYTHONUNBUFFERED: '1',
};

const LONGEST_REPORT = 64;

/** One shell process and its wire protocol. Output is pulled, so a flood waits in the pipe and not in memory. */
export class Shell {
  /** The last command's exit code. `undefined` if the shell was ended or died before it could tell. */
  status: number | undefined;
  readonly #context: DriverContext;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #output: AsyncIterator<string>;
  readonly #token: string;
  readonly #startScript: string;
  #started = false;
  #unread = '';
  #complaint = '';
  #ending: Promise<void> | undefined;

  static async start(context: DriverContext): Promise<Shell> {
    const { env, folder, processes } = context;
    const program = findProgram('bash', { env, cwd: folder }) ?? '/bin/sh';
    const token = randomUUID();
    // A folder of its own, so that the shell can write nothing else in the task's scratch.
    const stateFolder = join(await context.scratch(), 'shell');
    await mkdir(stateFolder, { recursive: true });
    const child = await processes.spawn({
      command: [program, '-c', supervisorScript(token), program],
      role: 'tool',
      // bash takes a socket on stdin for a remote login and reads ~/.bashrc, with its keys, unless it is nested.
      env: { ...UNATTENDED, ...withoutModelKey(context), SHLVL: '1' },
      confine: true,
      writable: [stateFolder],
    });
    const secrets = Object.keys(env).filter((name) => /^[a-z_]\w*$/i.test(name) && looksSecret(name, env[name]));
    // Each shell has a marker of its own, by which its processes are found.
    const script = startScript(token, join(stateFolder, 'state'), [MARKER, ...secrets]);
    return new Shell(context, child, token, script);
  }

  private constructor(context: DriverContext, child: ChildProcessWithoutNullStreams, token: string, script: string) {
    this.#context = context;
    this.#child = child;
    this.#token = token;
    this.#startScript = script;
    this.#output = child.stdout.setEncoding('utf8')[Symbol.asyncIterator]();
    // A shell that is gone shows as the end of its output.
    child.stdin.on('error', () => {});
    child.once('exit', () => this.end().catch(() => {}));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#complaint = (this.#complaint + text).slice(-2000);
    });
  }

  get isAlive(): boolean {
    return this.#ending === undefined;
  }

  /** Yields the output until the command is over, after whatever background jobs printed since the last one. */
  async *run(command: string): AsyncGenerator<string> {
    this.status = undefined;
    this.#child.stdin.write((this.#started ? '' : this.#startScript) + commandScript(this.#token, command));
    const pattern = reportPattern(this.#token);
    do {
      const report = pattern.exec(this.#unread);
      if (report) {
        this.#started = report[1] === 'ready';
        this.status = Number(report[2]);
        yield this.#take(report.index);
        this.#take(report[0].length);
        return;
      }
      const mark = this.#unread.indexOf(MARK, this.#unread.length - LONGEST_REPORT);
      yield this.#take(mark === -1 ? this.#unread.length : mark);
    } while (await this.#readMore());
    await this.end();
    // Only the sandbox or the supervisor writes to stderr, to say why there is no shell.
    yield this.#unread + this.#complaint;
  }

  /** Ends the shell with everything that it started. */
  end(): Promise<void> {
    // A process that got away could hold the output open for ever.
    this.#ending ??= this.#context.processes.end(this.#child).finally(() => this.#child.stdout.destroy());
    return this.#ending;
  }

  async #readMore(): Promise<boolean> {
    const next = await this.#output.next().catch(() => undefined);
    if (!next || next.done) return false;
    this.#unread += next.value;
    return true;
  }

  #take(length: number): string {
    const text = this.#unread.slice(0, length);
    this.#unread = this.#unread.slice(length);
    return text;
  }
}
