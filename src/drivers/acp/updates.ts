import type { SessionUpdate } from '@agentclientprotocol/sdk';
import { paragraphs } from '../../core/prompts.ts';
import { at, enumAt, textAt } from '../shared/fields.ts';
import type { TurnReporter } from '../shared/turn-reporter.ts';
import type { Dialect, Notice } from './dialects/dialect.ts';
import type { AcpToolCalls } from './tool-calls.ts';

/** Reads the `session/update` notifications of one turn, other than tool calls. */
export class AcpUpdateReader {
  /** True if the agent has retried a request, and has reported no usage since. */
  retrying = false;
  readonly #reporter: TurnReporter;
  readonly #tools: AcpToolCalls;
  readonly #dialect: Dialect;
  #messageId = '';
  /** True if the model's latest response has ended, and has called no tool so far. */
  #mayBeDone = false;
  /** The first answer to the prompt, if something such as a user's hook has made the model go on after it. */
  #firstAnswer = '';
  /** The chunks that were taken for the program's own notices, in the latest prompt. */
  #notices: string[] = [];
  /** The error that the program has reported, if its model has done nothing since. */
  #error: string | undefined;

  constructor(reporter: TurnReporter, tools: AcpToolCalls, dialect: Dialect) {
    this.#dialect = dialect;
    this.#reporter = reporter;
    this.#tools = tools;
  }

  receive(update: unknown, bySubagent: boolean): void {
    const text = textAt(update, 'content.text');
    const kind = updateKindOf(update);
    if (kind === 'agent_message_chunk' || kind === 'usage_update') this.#noteAnswer(kind === 'usage_update');
    switch (kind) {
      case 'agent_message_chunk':
        if (bySubagent) this.#reporter.working("a subagent's output");
        else this.#onText(update, text);
        break;
      case 'agent_thought_chunk':
        // Gemini CLI sends its notice of a retry as a thought.
        if (at(update, '_meta.retry')) this.#onRetry();
        else this.#reporter.reasoning(text);
        break;
      case 'usage_update':
        this.retrying = false;
        break;
      case 'plan':
      case 'plan_update':
        this.#reporter.working('a new plan');
        break;
      case 'compaction_update': {
        const state = textAt(update, 'status') === 'in_progress' ? 'started' : 'ended';
        this.#reporter.emit({ type: 'compaction', state });
      }
    }
  }

  beginPrompt(): void {
    this.#mayBeDone = false;
    this.#firstAnswer = '';
    this.#notices = [];
    this.#error = undefined;
  }

  onToolCall(): void {
    this.#mayBeDone = false;
    this.#error = undefined;
  }

  /**
   * Returns the error with which the prompt ended, for an agent that reports that only in a notice. A model can write
   * what looks like a notice, so its last message in the agent's record has the last word.
   */
  settleNotices(recorded = ''): string | undefined {
    if (!this.#notices.some((chunk) => recorded.includes(chunk))) return this.#error;
    this.#reporter.voidMessage();
    this.#reporter.text(recorded);
    return undefined;
  }

  /** What a hook makes the model say is added to its report, and does not replace it. */
  answer(first = this.#firstAnswer): string {
    const last = this.#reporter.answer();
    return last.includes(first) ? last : paragraphs(first, last);
  }

  /** A response that calls no tool is an answer, even if another response follows it. */
  #noteAnswer(endsResponse: boolean): void {
    if (!this.#dialect.marksResponseEnds) return;
    if (this.#mayBeDone) {
      const answer = this.#reporter.answer();
      this.#firstAnswer ||= answer;
    }
    this.#mayBeDone = endsResponse;
  }

  #onRetry(): void {
    this.retrying = true;
    this.#reporter.retry('the stream broke off');
  }

  #onNotice({ type, text }: Notice, chunk: string): void {
    this.#notices.push(chunk);
    if (type === 'retry') this.#reporter.retry(text);
    if (type === 'error') this.#error = text;
  }

  #onText(update: unknown, text: string): void {
    const notice = this.#dialect.noticeIn?.(text);
    if (notice) {
      this.#onNotice(notice, text);
      return;
    }
    this.#error = undefined;
    const id = textAt(update, 'messageId');
    if (id !== this.#messageId) this.#reporter.endMessage();
    this.#messageId = id;
    this.#tools.endSilentEdits();
    this.#reporter.text(text);
  }
}

export function updateKindOf(update: unknown): SessionUpdate['sessionUpdate'] | '' {
  return enumAt(update, 'sessionUpdate');
}
