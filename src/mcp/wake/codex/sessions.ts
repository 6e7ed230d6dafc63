import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { isRecord } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';
import { followThread, type ThreadState } from '../../../drivers/codex/thread-record.ts';
import { codexFolder } from '../../host-files.ts';
import { type Notice, wordsOf } from '../notice.ts';
import type { CallOrigin, HostSession, HostSessions, IncomingCall } from '../sessions.ts';
import { askDaemon, askNewServer } from './app-server.ts';

const COMMAND_TIMEOUT_MS = 30_000;

/**
 * The threads of Codex's terminal interface. Codex starts an MCP server for each thread, and ends it when it unloads the
 * thread. Its daemon does that only a minute after the person has left, and would run a turn unseen until then. So
 * waking needs the setting that makes it unload at once.
 */
export class CodexSessions implements HostSessions {
  readonly #env: Environment;
  readonly #threads = new Map<string, CodexThread>();
  #isReady: Promise<boolean> | undefined;

  constructor(env: Environment) {
    this.#env = env;
  }

  async originOf({ meta }: IncomingCall): Promise<CallOrigin | undefined> {
    const { threadId, 'x-codex-turn-metadata': turn } = meta ?? {};
    // A subagent has a thread and a server of its own, and `codex exec` exits at the end of its turn.
    const isAttended = isRecord(turn) && turn.thread_source === 'user' && turn.turn_trigger !== 'exec';
    if (!isAttended || typeof threadId !== 'string') return undefined;
    this.#isReady ??= this.#checkCodex();
    if (!(await this.#isReady)) return undefined;
    const session = this.#threads.get(threadId) ?? new CodexThread(threadId, this.#env);
    this.#threads.set(threadId, session);
    const { originator, turns } = await session.read();
    return originator === 'codex-tui' && turns > 0 ? { session, bySubagent: false } : undefined;
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#threads.values()].map((thread) => thread.withdraw()));
  }

  async #checkCodex(): Promise<boolean> {
    // Codex starts the server in the thread's folder.
    if (!(await import('../settings.ts')).codexUnloadsAtOnce(this.#env, process.cwd())) return false;
    // A Codex that has no such command takes the word for a prompt, and prints its general help.
    return (await runCodex(['queue', '--help'], this.#env).catch(() => '')).includes('--thread');
  }
}

class CodexThread implements HostSession {
  readonly read: () => Promise<ThreadState>;
  readonly #id: string;
  readonly #env: Environment;
  /** The number of turns at the last attempt to wake it. There is no further attempt before another turn has begun. */
  #turnsAtWake: number | undefined;
  #queuedId: Promise<string | undefined> | undefined;

  constructor(id: string, env: Environment) {
    this.read = followThread(codexFolder(env), id);
    this.#id = id;
    this.#env = env;
  }

  async state(): ReturnType<HostSession['state']> {
    const { turns, lastTurn } = await this.read();
    return lastTurn === 'running' || turns === this.#turnsAtWake ? 'busy' : 'idle';
  }

  async wake(notice: Notice): Promise<boolean> {
    const { turns, lastTurn } = await this.read();
    const text = wordsOf(notice);
    const isSent = lastTurn === 'interrupted' ? await this.#startTurn(text) : await this.#queue(text);
    this.#turnsAtWake = turns;
    return isSent;
  }

  /** Without its daemon, Codex looks at its queue only every few seconds, and runs what is left at the next resume. */
  async withdraw(): Promise<void> {
    const queuedSubmissionId = await this.#queuedId;
    if (!queuedSubmissionId || (await this.read()).turns !== this.#turnsAtWake) return;
    await askNewServer(this.#env, 'thread/queue/delete', { threadId: this.#id, queuedSubmissionId });
  }

  async #queue(text: string): Promise<true> {
    const printed = runCodex(['queue', '--thread', this.#id, '--message', text], this.#env);
    this.#queuedId = printed.then(
      (line) => /^Queued message (\S+)/m.exec(line)?.[1],
      () => undefined,
    );
    await printed;
    return true;
  }

  /** After Esc, Codex holds its queue until the person's next turn has ended. Only the daemon can start one sooner. */
  #startTurn(text: string): Promise<boolean> {
    return askDaemon(codexFolder(this.#env), 'turn/start', { threadId: this.#id, input: [{ type: 'text', text }] });
  }
}

async function runCodex(args: string[], env: Environment): Promise<string> {
  return (await promisify(execFile)('codex', args, { env, timeout: COMMAND_TIMEOUT_MS })).stdout;
}
