// OpenCode does not pass its subagents' requests for permission on over ACP, so they would wait for ever.

import type { ToolKind } from '@agentclientprotocol/sdk';
import { listAt, textAt, textsOf } from '../../../shared/fields.ts';
import type { Approver } from '../dialect.ts';
import { reply } from './requests.ts';
import type { OpenCodeServer } from './server.ts';

const KINDS: Record<string, ToolKind> = {
  bash: 'execute',
  edit: 'edit',
  read: 'read',
  // A change outside the folder also needs `edit` or `bash`.
  external_directory: 'read',
  doom_loop: 'think',
};

/** Answers the requests that wait in other sessions than the task's own. */
export class SubagentRequests {
  readonly #server: OpenCodeServer;
  /** The request that is being decided in each session. A refusal ends all of a session's requests, so they take turns. */
  readonly #deciding = new Map<string, unknown>();

  constructor(server: OpenCodeServer) {
    this.#server = server;
  }

  /** Does not wait for the decisions, so that a call that waits for a person holds up no other subagent. */
  async answer(ownSession: string, approver: Approver): Promise<void> {
    // The list may still have a request that is answered while it is being read.
    const before = new Map(this.#deciding);
    const pending = await this.#server.list('/permission');
    for (const request of before.values()) {
      const isGone = !pending.some((other) => textAt(other, 'id') === textAt(request, 'id'));
      if (isGone) approver.withdraw(textAt(request, 'tool.callID'));
    }
    for (const request of pending) {
      const session = textAt(request, 'sessionID');
      if (session === ownSession || before.has(session) || this.#deciding.has(session)) continue;
      this.#deciding.set(session, request);
      void this.#decide(request, approver)
        .catch(() => {})
        .then(() => this.#deciding.delete(session));
    }
  }

  async #decide(request: unknown, approver: Approver): Promise<void> {
    const refusal = await approver.refusalFor(toolCallOf(request));
    const message = refusal?.mustReachAgent ? refusal.message : undefined;
    await reply(this.#server, request, { reply: refusal ? 'reject' : 'once', message });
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
