// OpenCode does not pass its subagents' requests for permission on over ACP, so they would wait for ever.

import type { ToolKind } from '@agentclientprotocol/sdk';
import { listAt, textAt, textsOf } from '../../../shared/fields.ts';
import type { OpenCodeServer } from './server.ts';

const KINDS: Record<string, ToolKind> = {
  bash: 'execute',
  edit: 'edit',
  read: 'read',
  // A change outside the folder also needs `edit` or `bash`.
  external_directory: 'read',
  doom_loop: 'think',
};

/** Answers the requests that wait in other sessions than the task's own. `allows` gets each as an ACP `toolCall`. */
export async function answerSubagents(
  server: OpenCodeServer,
  sessionId: string,
  allows: (call: unknown) => Promise<boolean>,
): Promise<void> {
  const answered = new Set([sessionId]);
  for (const request of await server.list('/permission')) {
    // A refusal also ends the other requests of its session, so those are left for the next look.
    const session = textAt(request, 'sessionID');
    if (answered.has(session)) continue;
    const isAllowed = await allows(toolCallOf(request));
    if (!isAllowed) answered.add(session);
    await server.request(`/permission/${textAt(request, 'id')}/reply`, { reply: isAllowed ? 'once' : 'reject' });
  }
}

function toolCallOf(request: unknown): object {
  const name = textAt(request, 'permission');
  const files = listAt(request, 'metadata.files');
  const inPatch = [...textsOf(files, 'filePath'), ...textsOf(files, 'movePath')];
  const paths = inPatch.length > 0 ? inPatch : textsOf([request], 'metadata.filepath');
  return {
    toolCallId: textAt(request, 'tool.callID'),
    name,
    kind: KINDS[name] ?? 'other',
    title: textAt(request, 'metadata.command') || `${name} ${listAt(request, 'patterns').join(' ')}`,
    locations: paths.map((path) => ({ path })),
  };
}
