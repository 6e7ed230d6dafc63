import type { Journal } from '../../core/driver.ts';
import { type Image, imagesNote } from '../../core/images.ts';
import type { JsonObject } from '../../core/json.ts';
import type { Stuck } from './stuck-tool.ts';

export const CHARS_PER_TOKEN = 4;
/** Providers scale a large picture down to about this many tokens. */
export const IMAGE_TOKENS = 2000;

/**
 * What the journal stores. Old journals must stay readable, so types and fields may be added, but never renamed or
 * removed.
 */
export type JournalEntry =
  /** A turn's prompt or a steer, from the caller. The entries that follow belong to `task`. */
  | { type: 'prompt'; task: string; text: string }
  /** A message to the model from errand itself. */
  | { type: 'note'; text: string }
  /** Pictures from the caller. */
  | { type: 'images'; images: Image[] }
  | ResponseEntry
  /** A tool call of the last response is about to change something. A call with no such entry has changed nothing. */
  | { type: 'started'; id: string }
  | ResultEntry
  /** The conversation's first such entry is its system prompt. A later one says what the model has been told since. */
  | { type: 'system'; sections: SystemSections }
  /** The provider refused the reasoning of the responses so far, so it is no longer sent. */
  | { type: 'reasoning_refused' }
  /** A summary that replaces every entry before it. */
  | { type: 'summary'; text: string };

/** The parts of a system prompt, in order, by what they are about. */
export type SystemSections = Record<string, string>;

type ResponseEntry = {
  type: 'reply';
  model: string;
  parts: Part[];
  /** The text in which the model wrote these calls, if the server passed them on as text. */
  written?: string;
  /** The size of the conversation including this response, as the provider counted it. */
  tokens?: number;
  /** Why the response is not a final answer, although it calls no tool. */
  unfinished?: 'cut' | 'wrap_up';
};

export type ResultEntry = {
  type: 'result';
  id: string;
  text: string;
  failed?: boolean;
  /** Set if this is the call with which the agent said that it is stuck. */
  stuck?: Stuck;
};

export type Part = TextPart | ToolCallPart;

/**
 * `meta` is data, such as a signature, that only the model which sent it understands. That model needs it sent back.
 */
export type TextPart = { type: 'text' | 'reasoning'; text: string; meta?: JsonObject };

export type ToolCallPart = { type: 'call'; id: string; name: string; input: JsonObject; meta?: JsonObject };

/** A message as a model is sent it. An assistant's message carries the results of its tool calls, by call id. */
export type Message =
  | { role: 'user'; text: string; images?: Image[] }
  | { role: 'assistant'; parts: Part[]; results: Map<string, ResultEntry>; written?: string };

/** What the current task has done so far. The conversation may also hold earlier tasks. */
interface TaskProgress {
  id: string | undefined;
  prompts: string[];
  responses: number;
  /** The text of the last response, after that of any cut-off responses which it continues. */
  responseText: string;
  /** `answered` if `responseText` is a final answer, and `cut` if it is the start of one that hit the output limit. */
  state: 'working' | 'cut' | 'answered';
  /** Set if the agent's answer is that it is stuck. */
  stuck?: Stuck;
}

/**
 * The builtin agent's conversation. It turns journal entries into the messages that the model is sent. New entries and
 * stored ones go through the same code, so a resumed conversation is exactly what it was.
 */
export class MessageHistory {
  /** The system prompt that the messages follow. It never changes under them, since reasoning may be bound to it. */
  systemPrompt: string | undefined;
  /** The sections of the system prompt, with the changes that the model has been told of. */
  knownSections: SystemSections | undefined;
  messages: Message[] = [];
  task = newProgress(undefined);
  /** An estimate of how many tokens the next request will have. */
  tokens = 0;
  /** An estimate of how many of those tokens are responses and tool results, which a summary could replace. */
  workTokens = 0;

  readonly #journal: Journal;
  readonly #model: string;
  readonly #callIds = new Set<string>();
  readonly #started = new Set<string>();
  #stored: Promise<unknown> = Promise.resolve();

  constructor(journal: Journal, model: string) {
    this.#journal = journal;
    this.#model = model;
    for (const entry of journal.read()) this.#apply(entry as JournalEntry);
  }

  add(entry: JournalEntry): void {
    this.#apply(entry);
    this.#stored = Promise.all([this.#stored, this.#journal.append([entry])]).then(() => {});
    // The next `commit` reports a failure, so it must not count as an unhandled rejection here.
    this.#stored.catch(() => {});
  }

  addResponse(response: Omit<ResponseEntry, 'type' | 'model'>): void {
    this.add({ type: 'reply', model: this.#model, ...response });
  }

  /** Adds those of the pictures that the messages lack: new ones, and those that a summary has replaced. */
  addMissingImages(images: Image[] = []): void {
    const present = imagesIn(this.messages).map(({ id }) => id);
    const missing = images.filter(({ id }) => !present.includes(id));
    if (missing.length > 0) this.add({ type: 'images', images: missing });
  }

  /** Resolves once every entry so far would survive a crash. */
  async commit(): Promise<void> {
    await this.#stored;
  }

  hasCall(id: string): boolean {
    return this.#callIds.has(id);
  }

  /** Whether a request would carry any reasoning, or any signature of it. */
  get hasReasoning(): boolean {
    const parts = this.messages.flatMap((message) => (message.role === 'assistant' ? message.parts : []));
    return parts.some(({ type, meta }) => type === 'reasoning' || meta);
  }

  /** Lists the tool calls of the last response that have no result yet. */
  openCalls(): { call: ToolCallPart; started: boolean }[] {
    const last = this.messages.at(-1);
    if (last?.role !== 'assistant') return [];
    return callsOf(last.parts)
      .filter(({ id }) => !last.results.has(id))
      .map((call) => ({ call, started: this.#started.has(call.id) }));
  }

  #apply(entry: JournalEntry): void {
    const last = this.messages.at(-1);
    switch (entry.type) {
      case 'prompt':
        // Pictures that got no response may have been refused, and would then make every later task fail too.
        if (entry.task !== this.task.id && last?.role === 'user') last.images = undefined;
        if (entry.task !== this.task.id) this.task = newProgress(entry.task);
        this.task.prompts.push(entry.text);
        this.task.state = 'working';
        this.task.stuck = undefined;
        this.#addUserText(entry.text);
        break;
      case 'note':
        this.#addUserText(entry.text);
        break;
      case 'images':
        this.#addImages(entry.images);
        break;
      case 'reply':
        this.#applyResponse(entry);
        break;
      case 'started':
        this.#started.add(entry.id);
        break;
      case 'result':
        if (last?.role === 'assistant') last.results.set(entry.id, entry);
        if (entry.stuck) this.task = { ...this.task, state: 'answered', stuck: entry.stuck };
        this.#countWork(entry.text);
        break;
      case 'system':
        this.systemPrompt ??= Object.values(entry.sections).filter(Boolean).join('\n\n');
        this.knownSections = entry.sections;
        break;
      case 'reasoning_refused':
        for (const message of this.messages) {
          if (message.role === 'assistant') message.parts = sendableParts(message.parts, false);
        }
        break;
      case 'summary':
        this.systemPrompt = undefined;
        this.knownSections = undefined;
        this.messages = [];
        this.tokens = 0;
        this.workTokens = 0;
        this.#addUserText(entry.text);
        break;
    }
  }

  #applyResponse({ model, parts, written, tokens, unfinished }: ResponseEntry): void {
    const { task } = this;
    const calls = callsOf(parts);
    task.responses++;
    task.responseText = (task.state === 'cut' ? task.responseText : '') + textOf(parts);
    if (unfinished === 'cut') task.state = 'cut';
    else if (unfinished || calls.length > 0 || !task.responseText.trim()) task.state = 'working';
    else task.state = 'answered';

    for (const { id } of calls) this.#callIds.add(id);
    const isOwn = model === this.#model;
    this.messages.push({
      role: 'assistant',
      parts: sendableParts(parts, isOwn),
      results: new Map(),
      written: isOwn ? written : undefined,
    });
    for (const part of parts) this.#countWork(part.type === 'call' ? JSON.stringify(part.input) : part.text);
    this.tokens = tokens || this.tokens;
  }

  /** Joins user messages that follow each other, because some chat templates refuse two in a row. */
  #addUserText(text: string): void {
    const last = this.messages.at(-1);
    if (last?.role === 'user') last.text += `\n\n${text}`;
    else this.messages.push({ role: 'user', text });
    this.tokens += text.length / CHARS_PER_TOKEN;
  }

  #addImages(images: Image[]): void {
    this.#addUserText(imagesNote(images));
    const last = this.messages.at(-1);
    if (last?.role === 'user') last.images = [...(last.images ?? []), ...images];
    this.tokens += images.length * IMAGE_TOKENS;
  }

  #countWork(text: string): void {
    this.tokens += text.length / CHARS_PER_TOKEN;
    this.workTokens += text.length / CHARS_PER_TOKEN;
  }
}

function newProgress(id: string | undefined): TaskProgress {
  return { id, prompts: [], responses: 0, responseText: '', state: 'working' };
}

/**
 * Leaves out what providers refuse: blank text, and another model's reasoning or signatures. They refuse an empty
 * message too.
 */
function sendableParts(parts: Part[], ownModel: boolean): Part[] {
  const kept = parts
    .filter((part) => (part.type === 'reasoning' ? ownModel : part.type === 'call' || part.text.trim()))
    .map((part) => (ownModel ? part : { ...part, meta: undefined }));
  return kept.some(({ type }) => type !== 'reasoning') ? kept : [{ type: 'text', text: '(no reply)' }];
}

export function textOf(parts: readonly (TextPart | { type: 'call' })[]): string {
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

export function imagesIn(messages: readonly Message[]): Image[] {
  return messages.flatMap((message) => (message.role === 'user' && message.images) || []);
}

export function callsOf(parts: readonly Part[]): ToolCallPart[] {
  return parts.filter((part) => part.type === 'call');
}
