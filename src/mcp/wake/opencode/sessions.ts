import { CallPairs, ListeningSession } from '../reporting-sessions.ts';
import type { CallOrigin, HostSessions, IncomingCall } from '../sessions.ts';
import type { Report, Reporter } from '../socket.ts';

/** The sessions of one OpenCode interface. They share its MCP servers, and several may be at work at once. */
export class OpenCodeSessions implements HostSessions {
  readonly #pairs = new CallPairs();
  readonly #byId = new Map<string, ListeningSession>();

  /** The plugin reports each turn as it begins. So if nothing has been reported before a call, there is no plugin. */
  async originOf({ tool, input }: IncomingCall): Promise<CallOrigin | undefined> {
    return this.#byId.size > 0 ? this.#pairs.originOf({ tool, input }) : undefined;
  }

  onReport(report: Report, plugin: Reporter): void {
    const session = this.#byId.get(report.session) ?? new ListeningSession();
    this.#byId.set(report.session, session);
    if (report.event === 'call') this.#pairs.addReport(report.call, { session, bySubagent: report.bySubagent });
    if (report.event === 'busy') session.replaceListener(undefined);
    if (report.event === 'idle') session.endTurn(plugin);
    else plugin.end();
  }
}
