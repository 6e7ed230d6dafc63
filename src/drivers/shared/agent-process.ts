import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { constants } from 'node:os';
import { setTimeout as delay, setImmediate as nextRound } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import type { DriverContext } from '../../core/driver.ts';
import type { SpawnRequest } from '../../core/processes.ts';

const STDERR_KEPT = 2000;
/** A process that it left behind may hold its pipes open for ever, so their end is awaited only this long. */
const DRAIN_MS = 300;

/** What agents tell their own children. Passed on, they would make a worker take itself for a part of its caller. */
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

/** A running agent program: its input, the end of its stderr, and how it ended. */
export class AgentProcess {
  /** Resolves once it has exited and what it wrote has been read. */
  readonly exited: Promise<Exit>;
  readonly child: ChildProcessWithoutNullStreams;
  readonly #context: DriverContext;
  #stderr = '';

  static async start(context: DriverContext, launch: Launch): Promise<AgentProcess> {
    const env = { ...Object.fromEntries(CALLERS_VARIABLES.map((name) => [name, undefined])), ...launch.env };
    return new AgentProcess(context, await context.processes.spawn({ ...launch, env, role: 'agent' }));
  }

  private constructor(context: DriverContext, child: ChildProcessWithoutNullStreams) {
    this.#context = context;
    this.child = child;
    this.exited = exitOf(child);
    // A write to a program that has gone fails with EPIPE, and its exit is the better account of that.
    child.stdin.on('error', () => {});
    child.stdout.setEncoding('utf8');
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
    });
  }

  get stderr(): string {
    return stripVTControlCharacters(this.#stderr).toWellFormed().trim();
  }

  /** Such as `exited with code 2` or `was killed by SIGKILL`, then the end of its stderr. */
  describe({ code, signal }: Exit): string {
    const how = signal ? `was killed by ${signal}` : `exited with code ${code}${signalBehind(code)}`;
    return `${how}.${this.stderr && ` The end of its stderr:\n${this.stderr}`}`;
  }

  /** Leaves it no moment to react. The rest of its processes are found when the task ends. */
  kill(): void {
    if (hasExited(this.child) || this.child.pid === undefined) return;
    try {
      process.kill(-this.child.pid, 'SIGKILL');
    } catch {
      // macOS refuses to signal a group whose members have all exited.
    }
  }

  /** Closes its input, gives it `graceMs` to leave by itself, then ends it. */
  async close(graceMs = 0): Promise<void> {
    this.child.stdin.end();
    if (graceMs > 0) await Promise.race([this.exited, delay(graceMs, undefined, { ref: false })]);
    if (!hasExited(this.child)) await this.#context.processes.end(this.child);
  }
}

/** A shell or a sandbox reports the signal that killed its command as an exit code above 128. */
function signalBehind(code: number | null): string {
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
  // After a stall, timers run before pipes are read, hence one more round of the event loop.
  await Promise.race([drained, delay(DRAIN_MS).then(() => nextRound())]);
  return { code: child.exitCode, signal: child.signalCode };
}
