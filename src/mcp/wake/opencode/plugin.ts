// errand's plugin for OpenCode's terminal interface. It is not a plugin for OpenCode's server, because headless runs load
// those too, and OpenCode does not start until it has installed a package for them from npm.

import { SERVER_NAME } from '../../host-files.ts';
import { type Notice, wordsOf } from '../notice.ts';
import { type Report, sendReport } from '../socket.ts';

const TOOL_PREFIX = `${SERVER_NAME}_`;

/** The part of OpenCode's API for plugins that this one uses. */
interface Api {
  event: { on<Type extends keyof Events>(type: Type, listener: (event: { properties: Events[Type] }) => void): void };
  state: { session: { get(id: string): { parentID?: string; directory?: string } | undefined } };
  client: { session: { promptAsync(request: object): Promise<{ error?: unknown }> } };
  ui: { toast(toast: { variant: 'warning'; message: string }): void };
}

interface Events {
  'session.status': { sessionID: string; status: { type: string } };
  'message.updated': { info: Message };
  'message.part.updated': {
    part: { id: string; sessionID: string; tool?: string; state?: { status: string; input: unknown } };
  };
}

interface Message {
  /** A later message has a greater id. */
  id: string;
  sessionID: string;
  role: string;
  agent: string;
  model?: { providerID: string; modelID: string; variant?: string };
}

async function tui(api: Api): Promise<void> {
  const lastPrompts = new Map<string, Message>();
  const busySessions = new Set<string>();
  const runningCalls = new Set<string>();

  const report = (what: Report) => sendReport(process.pid, what, (notice) => void wake(what.session, notice));

  /** A subagent has a session of its own, below the one that the person talks to. */
  function rootOf(id: string): string {
    const parent = api.state.session.get(id)?.parentID;
    return parent ? rootOf(parent) : id;
  }

  async function wake(sessionID: string, notice: Notice): Promise<void> {
    // Without the agent, OpenCode would wake a session that is in Plan as Build, which may write.
    const prompt = lastPrompts.get(sessionID);
    const request = prompt && {
      sessionID,
      directory: api.state.session.get(sessionID)?.directory,
      agent: prompt.agent,
      model: prompt.model && { providerID: prompt.model.providerID, modelID: prompt.model.modelID },
      variant: prompt.model?.variant,
      parts: [{ type: 'text', text: wordsOf(notice) }],
    };
    const answer = request && (await api.client.session.promptAsync(request).catch(() => undefined));
    if (answer && !answer.error) return;
    api.ui.toast({ variant: 'warning', message: 'errand could not wake a session. See `errand inbox`.' });
  }

  api.event.on('message.updated', ({ properties: { info } }) => {
    const isLatest = info.id >= (lastPrompts.get(info.sessionID)?.id ?? '');
    if (info.role === 'user' && isLatest) lastPrompts.set(info.sessionID, info);
  });

  api.event.on('session.status', ({ properties: { sessionID, status } }) => {
    const session = rootOf(sessionID);
    if (status.type === 'idle') {
      busySessions.delete(sessionID);
      if (!busySessions.has(session)) report({ session, event: 'idle' });
    } else {
      busySessions.add(sessionID);
      if (session === sessionID) report({ session, event: 'busy' });
    }
  });

  api.event.on('message.part.updated', ({ properties: { part } }) => {
    if (!part.tool?.startsWith(TOOL_PREFIX)) return;
    if (part.state?.status !== 'running') runningCalls.delete(part.id);
    else if (!runningCalls.has(part.id)) {
      runningCalls.add(part.id);
      const session = rootOf(part.sessionID);
      const call = { tool: part.tool.slice(TOOL_PREFIX.length), input: part.state.input };
      report({ session, event: 'call', call, bySubagent: session !== part.sessionID });
    }
  });
}

export default { id: SERVER_NAME, tui };
