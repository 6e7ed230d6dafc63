// OpenCode's requests for permission as its own server has them. ACP gives less of each, and takes no reason.

import { at, listAt, textAt } from '../../../shared/fields.ts';
import type { ToolUse } from '../dialect.ts';
import type { OpenCodeServer } from './server.ts';

export async function findCall(server: OpenCodeServer, callId: string): Promise<ToolUse | undefined> {
  const request = await requestFor(server, callId);
  const message = await server.request(
    `/session/${textAt(request, 'sessionID')}/message/${textAt(request, 'tool.messageID')}`,
  );
  const part = listAt(message, 'parts').find((each) => textAt(each, 'callID') === callId);
  // The input is complete once the call has left the state `pending`.
  if (textAt(part, 'state.status') !== 'running') return undefined;
  return { tool: textAt(part, 'tool'), input: at(part, 'state.input') };
}

export async function refuseWithMessage(server: OpenCodeServer, callId: string, message: string): Promise<void> {
  await reply(server, await requestFor(server, callId), { reply: 'reject', message });
}

export function reply(
  server: OpenCodeServer,
  request: unknown,
  answer: { reply: 'once' | 'reject'; message?: string },
): Promise<unknown> {
  return server.request(`/permission/${textAt(request, 'id')}/reply`, answer);
}

async function requestFor(server: OpenCodeServer, callId: string): Promise<unknown> {
  const pending = await server.list('/permission');
  const [request, ...others] = pending.filter((each) => textAt(each, 'tool.callID') === callId);
  if (!request || others.length > 0) throw new Error(`its server does not have one request for the call ${callId}`);
  return request;
}
