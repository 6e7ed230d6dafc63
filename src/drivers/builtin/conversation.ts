import type { Journal } from '../../core/driver.ts';
import { type Call, callsOf, type Entry, type Part, type ReplyEntry, textOf } from './entries.ts';
import type { Message } from './wire/model.ts';

export const CHARS_PER_TOKEN = 4;

/** What one task has done in a conversation that may be older than it. */
interface Progress {
  id: string | undefined;
  prompts: string[];
  replies: number;
  /** The text of the last reply, joined to that of the cut ones before it. */
  said: string;
  /** Whether `said` is a final answer, or the start of one. */
  state: 'working' | 'cut' | 'answered';
}

/** The journal, folded into what a model is sent. New entries and stored ones take the same path. */
export class Conversation {
  messages: Message[] = [];
  task = progressOf(undefined);
  /** About how many tokens a request would now have. */
  tokens = 0;
  /** About how many of them a summary could replace. */
  workTokens = 0;

  readonly #journal: Journal;
  readonly #model: string;
  readonly #callIds = new Set<string>();
  readonly #started = new Set<string>();
  #stored: Promise<unknown> = Promise.resolve();

  constructor(journal: Journal, model: string) {
    this.#journal = journal;
    this.#model = model;
    for (const entry of journal.read()) this.#apply(entry as Entry);
  }

  add(entry: Entry): void {
    this.#apply(entry);
    this.#stored = Promise.all([this.#stored, this.#journal.append([entry])]).then(() => {});
    // A failure is reported by the next `commit`.
    this.#stored.catch(() => {});
  }

  addReply(reply: Omit<ReplyEntry, 'type' | 'model'>): void {
    this.add({ type: 'reply', model: this.#model, ...reply });
  }

  /** Resolves once every entry so far would survive a crash. */
  async commit(): Promise<void> {
    await this.#stored;
  }

  hasCall(id: string): boolean {
    return this.#callIds.has(id);
  }

  /** The last reply's calls that have no result. */
  openCalls(): { call: Call; started: boolean }[] {
    const last = this.messages.at(-1);
    if (last?.role !== 'assistant') return [];
    return callsOf(last.parts)
      .filter(({ id }) => !last.results.has(id))
      .map((call) => ({ call, started: this.#started.has(call.id) }));
  }

  #apply(entry: Entry): void {
    const last = this.messages.at(-1);
    switch (entry.type) {
      case 'prompt':
        if (entry.task !== this.task.id) this.task = progressOf(entry.task);
        this.task.prompts.push(entry.text);
        this.task.state = 'working';
        this.#addUserText(entry.text);
        break;
      case 'note':
        this.#addUserText(entry.text);
        break;
      case 'reply':
        this.#applyReply(entry);
        break;
      case 'started':
        this.#started.add(entry.id);
        break;
      case 'result':
        if (last?.role === 'assistant') last.results.set(entry.id, entry);
        this.#countWork(entry.text);
        break;
      case 'summary':
        this.messages = [];
        this.tokens = 0;
        this.workTokens = 0;
        this.#addUserText(entry.text);
        break;
    }
  }

  #applyReply({ model, parts, tokens, unfinished }: ReplyEntry): void {
    const { task } = this;
    const calls = callsOf(parts);
    task.replies++;
    task.said = (task.state === 'cut' ? task.said : '') + textOf(parts);
    if (unfinished === 'cut') task.state = 'cut';
    else task.state = !unfinished && calls.length === 0 && task.said.trim() ? 'answered' : 'working';

    for (const { id } of calls) this.#callIds.add(id);
    this.messages.push({ role: 'assistant', parts: sendable(parts, model === this.#model), results: new Map() });
    for (const part of parts) this.#countWork(part.type === 'call' ? JSON.stringify(part.input) : part.text);
    this.tokens = tokens || this.tokens;
  }

  /** Some chat templates refuse two user messages in a row. */
  #addUserText(text: string): void {
    const last = this.messages.at(-1);
    if (last?.role === 'user') last.text += `\n\n${text}`;
    else this.messages.push({ role: 'user', text });
    this.tokens += text.length / CHARS_PER_TOKEN;
  }

  #countWork(text: string): void {
    this.tokens += text.length / CHARS_PER_TOKEN;
    this.workTokens += text.length / CHARS_PER_TOKEN;
  }
}

function progressOf(id: string | undefined): Progress {
  return { id, prompts: [], replies: 0, said: '', state: 'working' };
}

/** Providers refuse blank text, an empty message, and another model's reasoning or signatures. */
function sendable(parts: Part[], ownModel: boolean): Part[] {
  const kept = parts
    .filter((part) => (part.type === 'reasoning' ? ownModel : part.type === 'call' || part.text.trim()))
    .map((part) => (ownModel ? part : { ...part, meta: undefined }));
  return kept.some(({ type }) => type !== 'reasoning') ? kept : [{ type: 'text', text: '(no reply)' }];
}
