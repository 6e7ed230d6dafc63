import type { Environment } from '../../core/settings.ts';
import type { McpHost } from '../hosts.ts';
import { ClaudeSessions } from './claude/sessions.ts';
import { CodexSessions } from './codex/sessions.ts';
import { OpenCodeSessions } from './opencode/sessions.ts';
import type { HostSessions } from './sessions.ts';
import { takeReports } from './socket.ts';

interface SessionOptions {
  env: Environment;
  /** Aborted when the server is about to close. */
  closing: AbortSignal;
  onError(error: unknown): void;
}

/** The sessions of the host that started this process. Undefined if that kind of host cannot be woken. */
export function sessionsOfHost(host: McpHost | undefined, options: SessionOptions): HostSessions | undefined {
  if (host === 'codex') return new CodexSessions(options.env);
  if (host !== 'claude' && host !== 'opencode') return undefined;
  const sessions = host === 'claude' ? new ClaudeSessions(options.env) : new OpenCodeSessions();
  try {
    takeReports((report, reporter) => sessions.onReport(report, reporter), options);
    return sessions;
  } catch (error) {
    // A sandbox may forbid the socket. The tools work without it.
    options.onError(error);
    return undefined;
  }
}
