import { at, textAt } from '../shared/fields.ts';
import type { Reply } from '../shared/reply.ts';
import type { ToolCalls } from './tool-calls.ts';

/** Reads the `session/update` notifications of one turn, other than tool calls. */
export class Updates {
  /** It has retried a request, and has told of no usage since. */
  retrying = false;
  readonly #reply: Reply;
  readonly #tools: ToolCalls;
  #messageId = '';

  constructor(reply: Reply, tools: ToolCalls) {
    this.#reply = reply;
    this.#tools = tools;
  }

  receive(update: unknown, bySubagent: boolean): void {
    const text = textAt(update, 'content.text');
    const kind = textAt(update, 'sessionUpdate');
    if (kind === 'agent_message_chunk' && bySubagent) this.#reply.working("a subagent's output");
    else if (kind === 'agent_message_chunk') this.#onText(update, text);
    // Gemini CLI sends its notice of a retry as a thought.
    else if (kind === 'agent_thought_chunk' && at(update, '_meta.retry')) this.#onRetry();
    else if (kind === 'usage_update') this.retrying = false;
    else if (kind === 'agent_thought_chunk') this.#reply.reasoning(text);
    else if (kind === 'plan' || kind === 'plan_update') this.#reply.working('a new plan');
    else if (kind === 'compaction_update') {
      this.#reply.emit({ type: 'compaction', state: textAt(update, 'status') === 'in_progress' ? 'started' : 'ended' });
    }
  }

  #onRetry(): void {
    this.retrying = true;
    this.#reply.retry('the stream broke off');
  }

  #onText(update: unknown, text: string): void {
    const id = textAt(update, 'messageId');
    if (id !== this.#messageId) this.#reply.endMessage();
    this.#messageId = id;
    this.#tools.endSilentOnes();
    this.#reply.text(text);
  }
}
