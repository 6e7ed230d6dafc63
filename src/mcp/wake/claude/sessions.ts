import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isJson, isRecord } from '../../../core/json.ts';
import type { Environment } from '../../../core/settings.ts';
import { claudeFolder } from '../../host-files.ts';
import { CallPairs, ListeningSession } from '../reporting-sessions.ts';
import type { CallOrigin, HostSession, HostSessions, IncomingCall } from '../sessions.ts';
import type { Report, Reporter } from '../socket.ts';

/**
 * The sessions of one Claude Code process. It shows one at a time, and keeps its MCP servers when `/clear` or `/resume`
 * changes to another. A hook wakes whichever session is shown then, so it must not be used for an earlier one.
 */
export class ClaudeSessions implements HostSessions {
  readonly #env: Environment;
  readonly #pairs = new CallPairs();
  /** After a dialog, Claude Code repeats the call under the same id, and does not run the hook again. */
  readonly #originOfCall = new Map<unknown, CallOrigin>();
  #current: ClaudeSession | undefined;

  constructor(env: Environment) {
    this.#env = env;
  }

  async originOf({ meta }: IncomingCall): Promise<CallOrigin | undefined> {
    const call = meta?.['claudecode/toolUseId'];
    if (!call || !(await this.#expectsHook())) return undefined;
    const origin = this.#originOfCall.get(call) ?? (await this.#pairs.originOf(call));
    this.#originOfCall.set(call, origin);
    return (await origin.session.state()) === 'gone' ? undefined : origin;
  }

  onReport(report: Report, hook: Reporter): void {
    if (this.#current?.id !== report.session || this.#current.isLeft) {
      this.#current?.leave();
      const statusFile = join(claudeFolder(this.#env), 'sessions', `${process.ppid}.json`);
      this.#current = new ClaudeSession(report.session, statusFile);
    }
    const session = this.#current;
    if (report.event === 'call') {
      // This hook is already there if the person interrupts the turn, in which case no `Stop` hook runs.
      session.replaceListener(hook);
      session.isInTurn ||= !report.bySubagent;
      this.#pairs.addReport(report.call, { session, bySubagent: report.bySubagent });
    } else {
      session.isInTurn = false;
      session.endTurn(hook);
    }
  }

  /** This only spares a reply the wait for a hook that cannot come. What counts is whether the hook reports. */
  async #expectsHook(): Promise<boolean> {
    if (this.#current) return true;
    if (this.#env.CLAUDE_CODE_ENTRYPOINT?.startsWith('sdk')) return false;
    return (await import('../settings.ts')).claudeRunsHook(this.#env);
  }
}

class ClaudeSession extends ListeningSession {
  readonly id: string;
  /** Whether the turn that last called errand has yet to report its end. */
  isInTurn = false;
  isLeft = false;
  readonly #statusFile: string;

  constructor(id: string, statusFile: string) {
    super();
    this.id = id;
    this.#statusFile = statusFile;
  }

  leave(): void {
    this.isLeft = true;
    this.replaceListener(undefined);
  }

  /**
   * Claude Code keeps a file that names the session which it shows, and says whether that is at work. A background
   * agent counts as work there, so the file's word is taken only until the turn has reported its end.
   */
  override async state(): ReturnType<HostSession['state']> {
    const text = await readFile(this.#statusFile, 'utf8').catch(() => '{}');
    const shown: unknown = isJson(text) ? JSON.parse(text) : undefined;
    // The file is being written.
    if (!isRecord(shown)) return 'busy';
    if ((shown.sessionId ?? this.id) !== this.id) this.leave();
    if (this.isLeft) return 'gone';
    return this.isInTurn && (shown.status === 'busy' || shown.status === 'waiting') ? 'busy' : super.state();
  }
}
