import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { constants } from 'node:os';
import { setTimeout as delay, setImmediate as nextRound } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { DriverContext } from '../../core/driver.ts';
import type { SpawnRequest } from '../../core/processes.ts';
import { proxiesWithPassword } from '../../core/secrets.ts';
import { prepareWritable } from './writable.ts';

const STDERR_CHARS_KEPT = 2000;
/**
 * A process that the program left behind may hold its pipes open for ever, so we wait only this long for them to close.
 */
const DRAIN_MS = 300;

/**
 * The variables that agent programs set for their own child processes. If errand was called by an agent and passed
 * these on, the new agent would think that it was part of the calling one.
 */
const CALLERS_VARIABLES = `
  CLAUDECODE CLAUDE_PID CLAUDE_EFFORT CLAUDE_PROJECT_DIR CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_EXECPATH CLAUDE_CODE_SSE_PORT
  CLAUDE_CODE_SESSION_ID CLAUDE_CODE_SESSION_ATTENDED CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_CHILD_NOTES_DIR
  CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS CLAUDE_CODE_MESSAGING_SOCKET CLAUDE_CODE_MESSAGING_TOKEN
  CODEX_CI CODEX_SESSION_ID CODEX_THREAD_ID CODEX_TOOL_CALL_ID CODEX_PERMISSION_PROFILE CODEX_SANDBOX
  CODEX_SANDBOX_NETWORK_DISABLED GEMINI_CLI OPENCODE OPENCODE_PID AGENT HERMES_SESSION_ID`
  .trim()
  .split(/\s+/);

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export type Launch = Omit<SpawnRequest, 'role'>;

/** A running agent program. Keeps the end of its stderr, so that a crash can be explained. */
export class AgentProcess {
  /** Resolves once the program has exited and its output has been read. */
  readonly exited: Promise<Exit>;
  readonly child: ChildProcessWithoutNullStreams;
  readonly #context: DriverContext;
  #stderr = '';

  static async start(context: DriverContext, launch: Launch): Promise<AgentProcess> {
    const env = { ...Object.fromEntries(CALLERS_VARIABLES.map((name) => [name, undefined])), ...launch.env };
    const secrets = [...(launch.secrets ?? []), ...proxiesWithPassword(context.env)];
    const writable = [...(launch.writable ?? []), ...(await prepareWritable(context))];
    const child = await context.processes.spawn({ ...launch, env, secrets, writable, role: 'agent' });
    return new AgentProcess(context, child);
  }

  private constructor(context: DriverContext, child: ChildProcessWithoutNullStreams) {
    this.#context = context;
    this.child = child;
    this.exited = exitOf(child);
    // Writing to a program that has exited fails with EPIPE. The exit explains more, so only the exit is reported.
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8');
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_CHARS_KEPT);
    });
  }

  get stderr(): string {
    return stripVTControlCharacters(this.#stderr).toWellFormed().trim();
  }

  /**
   * Says how the program ended, such as `exited with code 2` or `was killed by SIGKILL`, and adds the end of its
   * stderr.
   */
  describe({ code, signal }: Exit): string {
    const how = signal ? `was killed by ${signal}` : `exited with code ${code}${describeSignalCode(code)}`;
    return this.stderr ? `${how}. The end of its stderr:\n${this.stderr}` : `${how}.`;
  }

  /** Kills the program's process group with no warning. The runner finds any other processes when the task ends. */
  kill(): void {
    if (hasExited(this.child) || this.child.pid === undefined) return;
    try {
      process.kill(-this.child.pid, 'SIGKILL');
    } catch {
      // macOS refuses to signal a group whose members have all exited.
    }
  }

  /** Closes the program's stdin, gives it `graceMs` to exit by itself, and then ends it. */
  async close(graceMs = 0): Promise<void> {
    this.child.stdin.end();
    if (graceMs > 0) await Promise.race([this.exited, delay(graceMs, undefined, { ref: false })]);
    if (!hasExited(this.child)) await this.#context.processes.end(this.child);
  }
}

/** A shell or a sandbox reports the signal that killed its command as an exit code above 128. */
function describeSignalCode(code: number | null): string {
  const [name] = Object.entries(constants.signals).find(([, number]) => 128 + number === code) ?? [];
  return name ? `, which stands for ${name}` : '';
}

function hasExited(child: ChildProcessWithoutNullStreams): boolean {
  return child.exitCode !== null || child.signalCode !== null;
}

async function exitOf(child: ChildProcessWithoutNullStreams): Promise<Exit> {
  const drained = Promise.all(
    [child.stdout, child.stderr].map((stream) => stream.closed || new Promise((done) => stream.once('close', done))),
  );
  if (!hasExited(child)) await new Promise((done) => child.once('exit', done));
  // After the event loop has stalled, timers fire before pipes are read. One more round of the loop lets the pipes be
  // read.
  await Promise.race([drained, delay(DRAIN_MS).then(() => nextRound())]);
  return { code: child.exitCode, signal: child.signalCode };
}
